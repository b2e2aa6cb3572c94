/* Allocating and freeing in stream order. */
#pragma once

#include "guest/core/stream.h"
#include "guest/cuda/memory/memory.h"

/* A plain free of a pool's memory, which waits for nothing. The span is gone afterwards. */
CUresult pool_free_now(struct memory_span *span);

/* Makes the checks of a call that allocates or frees in a stream. */
CUresult pool_find_stream(CUstream handle, struct stream **stream);

/* For a pool's memory, and for a plain allocation in the stream's context. */
CUresult pool_free_in_order(struct memory_span *span, struct stream *stream);
CUresult pool_free_plain_in_order(struct memory_span *span, struct stream *stream);
