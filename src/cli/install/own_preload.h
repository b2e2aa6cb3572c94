/* Reads the LD_PRELOAD that a service sets for itself, in its unit and in others' drop-ins. */
#pragma once

#include "cli/install/service.h"

/* The value that would count without vgpu, as it is spelt there; or NULL. The caller frees it. */
char *own_preload(const struct root *root, const struct service *service);
