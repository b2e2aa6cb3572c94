/* Finds vgpu's own files from the running program, so that the tree can be moved. */
#pragma once

#include <limits.h>

#include "base/error.h"

/* The absolute path of a file that exists at a path relative to this executable's folder. */
bool path_beside_program(const char *relative, char path[PATH_MAX], struct error *error);

/* Creates a folder and its missing parents. */
bool make_folders(const char *path, unsigned mode, struct error *error);
