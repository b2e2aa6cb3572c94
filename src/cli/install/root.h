/*
 * The files of the system that "vgpu install" changes, which may be an image under --root. Paths
 * are absolute as that system sees them, and no symbolic link leads out of it. Calls that take no
 * error set errno.
 */
#pragma once

#include <limits.h>

#include "base/error.h"

struct root {
    char prefix[PATH_MAX]; /* empty for the running system */
    int fd;
};

/* Waits for any other install or uninstall, and keeps them out until this process ends. */
bool root_lock(struct root *root, const char *folder, struct error *error);

/* A link counts, wherever it leads. */
bool root_has(const struct root *root, const char *path);
bool root_has_folder(const struct root *root, const char *path);

/* Follows links. False if they lead nowhere. */
bool root_resolve(const struct root *root, const char *path, char resolved[PATH_MAX]);
bool root_read_link(const struct root *root, const char *path, char target[PATH_MAX]);

/* The file's text, which the caller frees; or NULL. */
char *root_read(const struct root *root, const char *path);

/* Calls visit with each path in the folder whose name matches, until it returns true. */
bool root_find(const struct root *root, const char *folder, const char *pattern,
               bool (*visit)(const struct root *, const char *path, void *context), void *context);

/* Replaces the file at once, so that an interruption leaves the old text or the new. */
bool root_write(const struct root *root, const char *path, const char *text, struct error *error);
bool root_make_link(const struct root *root, const char *path, const char *target,
                    struct error *error);
bool root_make_folder(const struct root *root, const char *path, struct error *error);

/* These succeed if there is nothing to remove. A folder that has files in it stays. */
bool root_remove(const struct root *root, const char *path, struct error *error);
bool root_remove_folder(const struct root *root, const char *path, struct error *error);

/* Removes what an interrupted root_write left. */
bool root_remove_draft(const struct root *root, const char *path, struct error *error);
