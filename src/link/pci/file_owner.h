/*
 * Who besides vgpud has a VM's file. Whoever can open it is the tenant, so it must not be one that
 * a stranger has put there, nor one that an earlier tenant's VM still maps.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

/* Fails for a file that others may have opened. Takes read access for all from any other. */
bool file_owner_check(int fd, const char *path, const struct stat *status, struct error *error);

/*
 * Marks the file as this tenant's, where root can: on tmpfs. False if it bears another's mark, as
 * when vgpud's --listen had it before.
 */
bool file_owner_mark(int fd, const char *tenant);

/* Puts an empty file at the path, with this one's size, owner and mode. Sets errno on failure. */
bool file_owner_renew(int fd, const char *path);
