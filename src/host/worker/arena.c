#include "host/worker/arena.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "generated/handlers.h"
#include "host/worker/session.h"

struct pin {
    struct range range;
    const struct context *context;
};

static struct range_map pins;

bool arena_is_pinned(uint64_t address, uint64_t size)
{
    const struct range *range = range_map_next(&pins, address);
    return range && range_within(address, size, range->start, range->size);
}

static CUresult pin(struct call *call, uint64_t address, uint64_t size)
{
    struct pin *pinned = malloc(sizeof *pinned);
    if (!pinned)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult status = backend.cuMemHostRegister_v2(
        (void *)address, size, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    if (status != CUDA_SUCCESS) {
        free(pinned);
        return call_fail(call, status,
                         "the host cannot pin %lu KiB of shared memory (%s). Check its free RAM, "
                         "and that the memory is on tmpfs or hugetlbfs.",
                         size / KIB, backend_error_name(status));
    }
    *pinned = (struct pin){{.start = address, .size = size}, call->context};
    range_map_insert(&pins, &pinned->range);
    return CUDA_SUCCESS;
}

static CUresult unpin(struct range *range)
{
    CUresult status = backend.cuMemHostUnregister((void *)range->start);
    /* Gives the heap's pages back. The bulk area may be in use for another context. */
    if (range->start != session.arena)
        madvise((void *)range->start, range->size, MADV_REMOVE);
    range_map_remove(&pins, range);
    free(range);
    return status;
}

CUresult arena_use_slot(struct call *call, uint64_t slot, uint64_t size)
{
    uint64_t bulk_size = channel_bulk_size(&session.channel);
    if (!session.arena || size > LARGEST_PIECE ||
        !range_within(slot, size, session.arena, bulk_size))
        return CUDA_ERROR_INVALID_VALUE;
    return arena_is_pinned(slot, size) ? CUDA_SUCCESS : pin(call, session.arena, bulk_size);
}

static bool is_in_heap(uint64_t address, uint64_t size)
{
    uint64_t bulk_size = channel_bulk_size(&session.channel);
    return session.arena && size && (address | size) % CHANNEL_PAGE == 0 &&
           range_within(address, size, session.arena + bulk_size,
                        channel_arena_size(&session.channel) - bulk_size);
}

CUresult handle_memory_pin(struct call *call, const struct memory_pin_request *request)
{
    if (!is_in_heap(request->address, request->size) ||
        range_map_overlap(&pins, request->address, request->size))
        return CUDA_ERROR_INVALID_VALUE;
    return pin(call, request->address, request->size);
}

CUresult handle_memory_unpin(struct call *call, const struct memory_unpin_request *request)
{
    (void)call;
    struct range *range = range_map_at(&pins, request->address);
    return range && is_in_heap(range->start, range->size) ? unpin(range) : CUDA_ERROR_INVALID_VALUE;
}

void arena_close(const struct context *context)
{
    uint64_t address = 0;
    for (struct range *range; (range = range_map_next(&pins, address));) {
        address = range->start + range->size;
        if (((struct pin *)range)->context == context)
            unpin(range);
    }
}
