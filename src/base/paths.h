/* Paths: those that users type, and vgpu's own, which are found from the running program. */
#pragma once

#include <limits.h>

#include "base/error.h"

/* The absolute path of a file that exists at a path relative to this executable's folder. */
bool path_beside_program(const char *relative, char path[PATH_MAX], struct error *error);

/*
 * What a path means if no shell has been at it, as after "unix:" or "=", or in a file. Blanks and
 * quotes round it go, and "~" is the home folder.
 */
bool path_as_typed(const char *typed, char path[PATH_MAX], struct error *error);

/* Creates a folder and its missing parents. */
bool make_folders(const char *path, unsigned mode, struct error *error);
