/* Chooses how a copy travels, from what its two ends are and what the stream still has to do. */
#pragma once

#include "guest/cuda/stream.h"

struct copy {
    struct rows target, source; /* of the same width and height */
    CUmemorytype target_type, source_type;
};

/* A synchronous copy that touches the host is complete on return. May give up the lock. */
CUresult copy_submit(const struct copy *copy, CUstream stream, bool synchronous);
