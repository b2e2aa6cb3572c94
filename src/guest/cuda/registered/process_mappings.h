/* What this process has mapped, as the kernel lists it. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

struct mapping {
    uint64_t start, end;
    int protection;
    bool is_shared;
    uint64_t inode;
};

/* Start with a zeroed one. */
struct mappings {
    FILE *file;
    bool is_listed; /* before Linux 6.11, all must be read to find one */
    struct buffer list;
    int failure;
};

/* The lowest that ends after the address. False if there is none, and after a failure. */
bool mappings_next(struct mappings *mappings, uint64_t address, struct mapping *found);

/* False if any look-up has failed. */
bool mappings_close(struct mappings *mappings, struct error *error);

/* Whether io_uring or a network card holds on to some pages, and would not see them move. */
bool mappings_have_pinned_pages(void);
