/* cuBLASLt's own cache of suggestions. It takes room for every entry as soon as it is sized. */
#include "generated/api/cublaslt/host.h"

enum {
    /* Four times its default, and about 16 MiB when full. */
    MOST_CACHED = 32768
};

cublasStatus_t lt_size_cache(size_t capacity)
{
    return host_cublaslt.cublasLtHeuristicsCacheSetCapacity(min_u64(capacity, MOST_CACHED));
}
