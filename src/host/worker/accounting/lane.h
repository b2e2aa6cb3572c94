/* What a meter is told of the work that it follows. */
#pragma once

#include <cuda.h>

#include "base/list.h"
#include "base/util.h"

/* One stream's work in flight. */
struct lane {
    /* Places in the driver's queue, since the stream was made. The dispatcher adds to the first. */
    uint64_t submitted, marked;
    _Atomic uint64_t finished;

    struct list link, marks;
    unsigned launches;
    uint64_t since; /* its oldest mark became that */
    bool is_abandoned;
};

struct marking {
    struct lane *lane;
    CUstream stream;
    unsigned launches;
    bool may_wait; /* what it follows may wait for the guest, or for another GPU */
};

/* Words that a graph which may wait for the guest raises while it has work on the GPU. */
struct running_flags {
    const _Atomic uint32_t *words;
    size_t count;
};
