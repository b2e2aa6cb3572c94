/* What this process has mapped, as the kernel lists it. */
#pragma once

#include "base/buffer.h"

struct mapping {
    uint64_t start, end;
    int protection;
    bool is_shared;
    uint64_t inode;
};

/* Fills an empty buffer with them, in order. The caller frees it, on failure too. */
bool mappings_read(struct buffer *mappings);

/* The lowest that ends after the address, or NULL. */
const struct mapping *mappings_next(const struct buffer *mappings, uint64_t address);

/* Whether io_uring or a network card holds on to some pages, and would not see them move. */
bool mappings_have_pinned_pages(void);
