/* Tells vgpu's CUDA libraries from anyone else's, and names the others that lie about. */
#pragma once

#include <stdbool.h>

/* Whether the path leads, through any links, to a guest library. */
bool library_is_ours(const char *path);

/* Each warns of another libcuda, once for each file. Folders are separated by ':'. */
void note_other_driver(const char *path, const char *where);
void note_other_drivers_in(const char *folders, const char *where);
