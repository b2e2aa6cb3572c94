#include "guest/cuda/addresses.h"

#include <sys/mman.h>

#include "generated/remote.h"
#include "guest/cuda/report.h"
#include "guest/cuda/session.h"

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

/* Keeps the program's own pointers out of the window, so that one is never taken for the other. */
static bool keep_unmapped(uint64_t address, uint64_t size)
{
    void *mapping = mmap((void *)address, size, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    if (mapping != MAP_FAILED && mapping != (void *)address)
        munmap(mapping, size);
    return mapping == (void *)address;
}

static bool claim(const struct claim_addresses_request *request)
{
    if (!channel_map_arena(&session.channel, request->arena))
        return false;
    struct claim_addresses_reply reply;
    if (remote_claim_addresses(request, &reply) != CUDA_SUCCESS ||
        !keep_unmapped(reply.window, request->window_size)) {
        munmap((void *)request->arena, channel_arena_size(&session.channel));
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
    report("cannot set aside addresses for the GPU's memory. Lift the limit on address space "
           "(\"ulimit -v unlimited\") for this program and for vgpud.");
    return CUDA_ERROR_OUT_OF_MEMORY;
}
