/* The files that a worker can reach. The mounts and Landlock each enforce this one list. */
#pragma once

#include <limits.h>

#include "host/sandbox/layers.h"

enum access {
    ACCESS_READ,
    ACCESS_WRITE, /* to files and devices that exist */
    ACCESS_OWN,   /* and to make and remove files and folders */
};

enum {
    MOST_OPENINGS = 256
};

/* Its paths last as long as the process. */
struct view {
    struct opening {
        const char *path;
        enum access access;
        bool is_folder;
        gid_t group; /* that a device is kept for, or 0 */
    } openings[MOST_OPENINGS];
    size_t count;
};

/* Lists those of the paths that exist here, each after any that holds it. */
bool view_plan(struct view *view, const struct sandbox *sandbox, struct error *error);
