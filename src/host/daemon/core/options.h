/* vgpud's command line. The strings belong to argv. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum {
    MOST_LISTENERS = 64,
    MOST_READABLE_FOLDERS = 16,
    MOST_READY_WORKERS = 64,
};

/* Relays run as the first, and tenants as the others. */
struct uid_range {
    uid_t first, last;
};

struct options {
    const char *state; /* NULL if not given */
    bool stateless;
    const char *backend;
    const char *metrics; /* NULL if not given */
    const char *addresses[MOST_LISTENERS];
    size_t address_count;
    int ready_fd; /* -1 if not given */
    unsigned ready_workers, ready_seconds;
    unsigned dropped_layers;
    struct uid_range uids;
    const char *readable[MOST_READABLE_FOLDERS];
    size_t readable_count;
};

/* Exits after --help, --version or a mistake. */
void options_parse(struct options *options, int argc, char **argv);
