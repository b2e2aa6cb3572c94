/*
 * Finds the folders from which a worker may load libraries late: the driver's compiler, those that
 * vgpu carries, and what they need. The list is text, with an absolute path on each line. The
 * caller owns the buffer.
 */
#pragma once

#include "base/buffer.h"

/* Adds the system's folders, those in the loader's cache, and those in LD_LIBRARY_PATH. */
bool library_folders_find(struct buffer *list);

/* Whether a worker would find a file of this name in one of those. It is not loaded. */
bool library_is_installed(const char *soname);

/* Adds one, if it exists, under its name and under its real name. */
bool library_folders_add(struct buffer *list, const char *folder);

/* The length of the line that is this path or a folder above it, or 0. */
size_t library_folders_holding(const struct buffer *list, const char *path);
