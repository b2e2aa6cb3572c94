/* Sets this process's environment so that the programs that it starts use vgpu's libraries. */
#pragma once

#include <limits.h>

#include "base/error.h"

/* The folder of the guest libraries. Fails if the loader cannot use it, or if one is missing. */
bool environment_guest_folder(char folder[PATH_MAX], struct error *error);

/* The trace file may be NULL. It is emptied, and named by an absolute path. */
bool environment_prepare(const char *server, const char *trace, struct error *error);
