/* Chooses how a copy travels, from what its two ends are and what the stream still has to do. */
#pragma once

#include "guest/core/stream.h"

/* A claim of our own: memory that is ordinary, whatever has been registered inside it. */
#define MEMORY_TYPE_PAGEABLE ((CUmemorytype)0)

struct copy {
    struct rows target, source; /* of the same width and height */
    CUmemorytype target_type, source_type;
};

/* A synchronous copy that touches the host is complete on return. May give up the lock. */
CUresult copy_submit(const struct copy *copy, CUstream stream, bool synchronous);

/* Whether it copies something, between memory that is what it is said to be. */
bool copy_is_valid(const struct copy *copy);
