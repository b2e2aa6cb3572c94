#include "guest/cuda/memory/addresses.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/range_map.h"
#include "generated/remote.h"
#include "guest/core/report.h"
#include "guest/core/session.h"
#include "guest/cuda/pinned/arena.h"

#define TIB (1024 * GIB)

/*
 * Far from where Linux, Go and the sanitizers put things. Later ones ask for less, in case it was
 * the size that a driver refused. The last suits ThreadSanitizer, which leaves programs little.
 */
static const struct claim_addresses_request candidates[] = {
    {32 * TIB, 33 * TIB, TIB},
    {48 * TIB, 49 * TIB, TIB},
    {56 * TIB, 57 * TIB, 256 * GIB},
    {128 * GIB, 256 * GIB, 128 * GIB},
};

static uint64_t private_start, private_size;
static struct range_map private_pins;
static bool is_past_lock_limit;

/* Keeps the program's own pointers out of the window, so that one is never taken for the other. */
static bool keep_unmapped(uint64_t address, uint64_t size)
{
    void *mapping = mmap((void *)address, size, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    is_past_lock_limit |= mapping == MAP_FAILED && errno == EAGAIN;
    if (mapping != MAP_FAILED && mapping != (void *)address)
        munmap(mapping, size);
    return mapping == (void *)address;
}

static bool claim(const struct claim_addresses_request *request)
{
    private_start = private_pins_start(request->arena, request->window);
    private_size = request->window - private_start;
    if (!keep_unmapped(private_start, private_size))
        return false;
    if (!arena_map(request->arena)) {
        munmap((void *)private_start, private_size);
        return false;
    }
    struct claim_addresses_reply reply;
    if (remote_claim_addresses(request, &reply) != CUDA_SUCCESS ||
        !keep_unmapped(reply.window, request->window_size)) {
        munmap((void *)request->arena, channel_arena_size(&session.channel));
        munmap((void *)private_start, private_size);
        return false;
    }
    session.arena = request->arena;
    session.window = reply.window;
    session.window_size = request->window_size;
    return true;
}

CUresult addresses_agree(void)
{
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (claim(&candidates[i]))
            return CUDA_SUCCESS;
    if (calls_fault() != CUDA_SUCCESS)
        return calls_fault();
    report("cannot set aside addresses for the GPU's memory. Lift the limit on %s.",
           is_past_lock_limit
               ? "locked memory (\"ulimit -l unlimited\"), which they count for after mlockall"
               : "address space (\"ulimit -v unlimited\") for this program and for vgpud");
    return CUDA_ERROR_OUT_OF_MEMORY;
}

void addresses_forget(void)
{
    munmap((void *)session.window, session.window_size);
    munmap((void *)private_start, private_size);
}

bool addresses_are_for_private_pins(uint64_t address)
{
    return range_within(address, 1, private_start, private_size);
}

uint64_t addresses_map_private_pin(uint64_t size)
{
    struct range *range = calloc(1, sizeof *range);
    if (!range)
        return 0;
    range->size = size;
    if (!range_map_place(&private_pins, range, private_start, private_size, CHANNEL_PAGE)) {
        free(range);
        return 0;
    }
    if (mmap((void *)range->start, size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
        return range->start;
    addresses_unmap_private_pin(range->start);
    return 0;
}

void addresses_unmap_private_pin(uint64_t address)
{
    struct range *range = range_map_at(&private_pins, address);
    session_unlock();
    (void)mmap((void *)address, range->size, PROT_NONE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    session_lock();
    range_map_remove(&private_pins, range);
    free(range);
}
