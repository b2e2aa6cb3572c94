/* Asks NVML what each process holds, for vgpud's audit. It starts no driver and serves no guest. */
#pragma once

#include "base/util.h"

/* In the form that launch.h gives. The UUIDs end with NULL. */
bool audit_write(const char *backend_name, char **uuids, int fd);
