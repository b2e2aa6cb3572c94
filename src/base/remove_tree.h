/* Removes a folder whose contents someone untrusted has written, and may still be changing. */
#pragma once

#include <stdbool.h>

/*
 * Follows no link below the path's last folder, and takes any depth. A path that does not exist is
 * no failure. Sets errno.
 */
bool remove_tree(const char *path);
