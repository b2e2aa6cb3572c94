/*
 * Sockets at .../containers/TENANT/FILE. vgpud keeps "containers" to itself, so such a socket can
 * be reached only where its folder is mounted, and is open to every user of that container.
 */
#pragma once

#include "base/address.h"

/* Before listening: makes the private folder, and refuses another tenant's. */
bool container_socket_prepare(const struct address *address, const char *tenant,
                              struct error *error);

/* After listening. Neither of the two does anything for other addresses. */
void container_socket_open_up(const struct address *address);
