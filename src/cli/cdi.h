/* The Container Device Interface's description of a tenant: its socket and vgpu's libraries. */
#pragma once

#include "host/tenants/store.h"

/* The first of the tenant's sockets that is alone in its folder. If none is, says what is wrong. */
const struct address *cdi_socket(const char *state, const struct tenant *tenant,
                                 struct error *error);

bool cdi_print(const char *tenant, const struct address *socket, struct error *error);
