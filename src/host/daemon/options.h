/* vgpud's command line. The strings belong to argv. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    MOST_LISTENERS = 64
};

struct options {
    const char *state; /* NULL if not given */
    bool stateless;
    const char *backend;
    const char *addresses[MOST_LISTENERS];
    size_t address_count;
    int ready_fd; /* -1 if not given */
};

/* Exits after --help, --version or a mistake. */
void options_parse(struct options *options, int argc, char **argv);
