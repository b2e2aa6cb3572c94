/* Allocating and freeing in stream order. */
#pragma once

#include "guest/cuda/memory/memory.h"

/* A plain free of a pool's memory, which waits for nothing. The span is gone afterwards. */
CUresult pool_free_now(struct span *span);
