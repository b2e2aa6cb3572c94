/* Sets this process's environment so that the programs that it starts use vgpu's libraries. */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "guest/exec/lists.h"

/* The folder of the guest libraries. Fails if the loader cannot use it, or if one is missing. */
bool environment_guest_folder(char folder[PATH_MAX], struct error *error);

/*
 * LD_PRELOAD's value for a program that sees the folder as seen_as; the caller frees it. The loader
 * splits it at spaces, so if seen_as has one the names are bare, and need LD_LIBRARY_PATH.
 */
char *environment_preload_list(const char *folder, const char *seen_as, struct error *error);

/*
 * Whether another's entry in LD_PRELOAD goes ahead of vgpu's. A sanitizer insists on being first,
 * and a profiler wraps what follows it. CUDA's own must lose.
 */
bool environment_preloads_first(struct entry entry);

/* The trace file may be NULL. It is emptied, and named by an absolute path. */
bool environment_prepare(const char *server, const char *trace, struct error *error);
