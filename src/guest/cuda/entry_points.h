/* The generated table behind cuGetProcAddress, sorted by name and then by version. */
#pragma once

#include <stddef.h>

struct entry_variant {
    unsigned since;
    void *function;
};

struct entry_point {
    const char *name;
    struct entry_variant legacy, per_thread;
};

extern const struct entry_point entry_points[];
extern const size_t entry_point_count;
