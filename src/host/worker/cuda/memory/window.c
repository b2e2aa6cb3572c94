#include "host/worker/cuda/memory/window.h"

#include <sys/mman.h>

#include "host/worker/driver/backend.h"

#define USUAL_ALIGNMENT (2 * MIB)

static CUdeviceptr base;
static uint64_t length;
static struct range_map areas;
static uint64_t empty_start, empty_size;

bool window_keep_empty(uint64_t start, uint64_t end)
{
    if (empty_size)
        munmap((void *)empty_start, empty_size);
    void *kept = mmap((void *)start, end - start, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    empty_start = (uintptr_t)kept;
    empty_size = kept == MAP_FAILED ? 0 : end - start;
    return end == start || kept == (void *)start;
}

CUresult window_claim(uint64_t hint, uint64_t size, uint64_t *address)
{
    if (length)
        backend.cuMemAddressFree(base, length);
    CUresult status = backend.cuMemAddressReserve(&base, size, 0, hint, 0);
    length = status == CUDA_SUCCESS ? size : 0;
    *address = base;
    return status;
}

bool window_contains(uint64_t address, uint64_t size)
{
    return range_within(address, size, base, length);
}

/* Wide alignment leaves gaps that are large enough but of no use, and the search skips these. */
static bool place_with_slack(struct range *range, uint64_t alignment)
{
    struct range padded = {.size = range->size + alignment};
    if (!range->size || padded.size < alignment ||
        !range_map_place(&areas, &padded, base, length, alignment))
        return false;
    range_map_remove(&areas, &padded);
    range->start = padded.start;
    range_map_insert(&areas, range);
    return true;
}

bool window_place(struct area *area, uint64_t alignment, uint64_t hint)
{
    struct range *range = &area->range;
    if (range->size && hint % alignment == 0 && window_contains(hint, range->size) &&
        !range_map_overlap(&areas, hint, range->size)) {
        range->start = hint;
        range_map_insert(&areas, range);
        return true;
    }
    return (alignment > USUAL_ALIGNMENT && place_with_slack(range, alignment)) ||
           range_map_place(&areas, range, base, length, alignment);
}

void window_remove(struct area *area)
{
    range_map_remove(&areas, &area->range);
}

struct area *window_next(uint64_t address)
{
    return (struct area *)range_map_next(&areas, address);
}

struct area *window_find(uint64_t address, uint64_t size, unsigned kind)
{
    struct area *area = window_next(address);
    bool found = area && size && area->kind == kind &&
                 range_within(address, size, area->range.start, area->range.size);
    return found ? area : NULL;
}
