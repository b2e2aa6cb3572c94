#include "host/worker/cuda/memory/arena.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "generated/handlers.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/memory/loans.h"

/* A pin's first or last page, while another page of the heap stands in for it. Else zeros. */
struct edge {
    uint64_t stand_in;
    void *set_aside; /* its own page */
};

struct pin {
    struct range range;
    const struct context *context;
    struct charge on_host, on_device;
    bool is_registered;
    struct edge edges[2];
};

static struct range_map pins;
static atomic_uint registered_pins;

bool arena_has_registered_memory(void)
{
    return registered_pins;
}

bool arena_is_pinned(uint64_t address, uint64_t size)
{
    const struct range *range = range_map_next(&pins, address);
    return range && range_within(address, size, range->start, range->size);
}

/* The bulk area is a worker's own cost, like its context. */
enum pin_use {
    PIN_BULK,
    PIN_PLAIN,
    PIN_MANAGED
};

static CUresult charge_pin(struct call *call, struct pin *pinned, enum pin_use use)
{
    uint64_t size = pinned->range.size;
    /* The guest has other memory to fall back on, so this refusal needs no words. */
    if (use != PIN_MANAGED)
        return charge_set(NULL, &pinned->on_host, use == PIN_PLAIN ? size : 0);
    CUresult status = charge_set(call, &pinned->on_device, size);
    return status == CUDA_SUCCESS ? charge_set(call, &pinned->on_host, size) : status;
}

static void free_pin(struct pin *pinned)
{
    charge_force(&pinned->on_host, 0);
    charge_force(&pinned->on_device, 0);
    free(pinned);
}

static CUresult register_range(struct call *call, uint64_t address, uint64_t size)
{
    CUresult status = backend.cuMemHostRegister_v2(
        (void *)address, size, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    if (status == CUDA_SUCCESS)
        return status;
    return call_fail(call, status,
                     "the host cannot pin %lu KiB of shared memory (%s). Check its free RAM, "
                     "and that the memory is on tmpfs or hugetlbfs.",
                     size / KIB, backend_error_name(status));
}

static CUresult pin(struct call *call, uint64_t address, uint64_t size, enum pin_use use)
{
    struct pin *pinned = malloc(sizeof *pinned);
    if (!pinned)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *pinned = (struct pin){.range = {.start = address, .size = size},
                           .context = call->context,
                           .on_host = {.kind = CHARGE_PINNED},
                           .on_device = {CHARGE_DEVICE, call->context->device, 0}};
    CUresult status = charge_pin(call, pinned, use);
    if (status == CUDA_SUCCESS)
        status = register_range(call, address, size);
    if (status == CUDA_SUCCESS)
        range_map_insert(&pins, &pinned->range);
    else
        free_pin(pinned);
    return status;
}

static uint64_t edge_of(uint64_t address, uint64_t size, int which)
{
    return which ? address + size - CHANNEL_PAGE : address;
}

/* With an old size of 0, mremap makes a second mapping of a shared page. */
static bool stand_in(uint64_t page, uint64_t address, struct edge *edge)
{
    if (!loans_hold(page, CHANNEL_PAGE))
        return false;
    edge->stand_in = page;
    void *own = mremap((void *)address, 0, CHANNEL_PAGE, MREMAP_MAYMOVE);
    if (own == MAP_FAILED)
        return false;
    edge->set_aside = own;
    return mremap((void *)page, 0, CHANNEL_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, address) !=
           MAP_FAILED;
}

static void put_back(const struct edge edges[2], uint64_t address, uint64_t size)
{
    for (int i = 1; i >= 0; i--) {
        if (edges[i].set_aside &&
            mremap(edges[i].set_aside, CHANNEL_PAGE, CHANNEL_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
                   edge_of(address, size, i)) == MAP_FAILED)
            session_end("cannot map the guest's memory again. Raise vm.max_map_count");
        if (edges[i].stand_in)
            loans_let_go(edges[i].stand_in, CHANNEL_PAGE);
    }
}

static CUresult unpin(struct range *range)
{
    CUresult status = backend.cuMemHostUnregister((void *)range->start);
    const struct pin *pinned = (struct pin *)range;
    put_back(pinned->edges, range->start, range->size);
    registered_pins -= pinned->is_registered;
    /* Gives the heap's pages back. The bulk area may be in use for another context. */
    if (range->start != session.arena && !pinned->is_registered)
        madvise((void *)range->start, range->size, MADV_REMOVE);
    range_map_remove(&pins, range);
    loans_let_go(range->start, range->size);
    free_pin((struct pin *)range);
    return status;
}

CUresult arena_use_slot(struct call *call, uint64_t slot, uint64_t size)
{
    uint64_t bulk_size = channel_bulk_size(&session.channel);
    if (!session.arena || size > LARGEST_PIECE ||
        !range_within(slot, size, session.arena, bulk_size))
        return CUDA_ERROR_INVALID_VALUE;
    return arena_is_pinned(slot, size) ? CUDA_SUCCESS
                                       : pin(call, session.arena, bulk_size, PIN_BULK);
}

static bool is_in_heap(uint64_t address, uint64_t size)
{
    uint64_t bulk_size = channel_bulk_size(&session.channel);
    return session.arena && size && (address | size) % CHANNEL_PAGE == 0 &&
           range_within(address, size, session.arena + bulk_size,
                        channel_arena_size(&session.channel) - bulk_size);
}

static CUresult pin_in_heap(struct call *call, uint64_t address, uint64_t size, enum pin_use use)
{
    if (!is_in_heap(address, size) || range_map_overlap(&pins, address, size))
        return CUDA_ERROR_INVALID_VALUE;
    if (!loans_hold(address, size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult status = pin(call, address, size, use);
    if (status != CUDA_SUCCESS)
        loans_let_go(address, size);
    return status;
}

CUresult handle_memory_pin(struct call *call, const struct memory_pin_request *request)
{
    return pin_in_heap(call, request->address, request->size, PIN_PLAIN);
}

CUresult handle_memory_pin_managed(struct call *call,
                                   const struct memory_pin_managed_request *request)
{
    return pin_in_heap(call, request->address, request->size, PIN_MANAGED);
}

CUresult handle_memory_pin_registered(struct call *call,
                                      const struct memory_pin_registered_request *request)
{
    uint64_t address = request->address, size = request->size;
    const uint64_t pages[] = {request->first, request->last};
    if (!is_in_heap(address, size) || range_map_overlap(&pins, address, size))
        return CUDA_ERROR_INVALID_VALUE;
    if (!loans_hold(address, size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct edge edges[2] = {0};
    CUresult status = CUDA_SUCCESS;
    for (int i = 0; i < 2 && status == CUDA_SUCCESS; i++) {
        /* A pin's page may show another, whose loan would then not be held. */
        if (pages[i] && (!is_in_heap(pages[i], CHANNEL_PAGE) ||
                         range_map_overlap(&pins, pages[i], CHANNEL_PAGE)))
            status = CUDA_ERROR_INVALID_VALUE;
        else if (pages[i] && !stand_in(pages[i], edge_of(address, size, i), &edges[i]))
            status = call_fail(call, CUDA_ERROR_NOT_SUPPORTED,
                               "the host cannot map single pages of this link's memory, as on "
                               "hugetlbfs. Register whole pages, or use cudaHostAlloc.");
    }
    if (status == CUDA_SUCCESS)
        status = pin(call, address, size, PIN_PLAIN);
    if (status != CUDA_SUCCESS) {
        put_back(edges, address, size);
        loans_let_go(address, size);
        return status;
    }
    struct pin *pinned = (struct pin *)range_map_at(&pins, address);
    memcpy(pinned->edges, edges, sizeof edges);
    pinned->is_registered = true;
    registered_pins++;
    return CUDA_SUCCESS;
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
