#include "host/worker/cuda/memory/arena.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "generated/handlers.h"
#include "host/worker/core/job.h"
#include "host/worker/core/release.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/memory/loans.h"
#include "host/worker/cuda/memory/window.h"
#include "host/worker/cuda/streams/backlog.h"

/* A pin's first or last page, while another page of the heap stands in for it. Else zeros. */
struct edge {
    uint64_t stand_in;
    void *set_aside; /* its own page */
};

/* The bulk area is a worker's own cost, like its context. */
enum pin_use {
    PIN_BULK,
    PIN_PLAIN,
    PIN_MANAGED
};

struct pin {
    struct range range;
    const struct context *context;
    enum pin_use use;
    struct charge on_host, on_device;
    bool is_registered;
    bool is_busy; /* being pinned or unpinned, so that no command finds it */
    struct edge edges[2];
};

struct pin_job {
    struct job job;
    struct pin *pin;
    bool has_run; /* one of too many is refused */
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
    return range && !((const struct pin *)range)->is_busy &&
           range_within(address, size, range->start, range->size);
}

static CUresult charge_pin(struct call *call, struct pin *pinned)
{
    enum pin_use use = pinned->use;
    uint64_t size = pinned->range.size;
    /* The guest has other memory to fall back on, so this refusal needs no words. */
    if (use != PIN_MANAGED)
        return charge_set(NULL, &pinned->on_host, use == PIN_PLAIN ? size : 0);
    CUresult status = charge_set(call, &pinned->on_device, size);
    return status == CUDA_SUCCESS ? charge_set(call, &pinned->on_host, size) : status;
}

static void uncharge_pin(struct pin *pinned)
{
    charge_force(&pinned->on_host, 0);
    charge_force(&pinned->on_device, 0);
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

static CUresult charge_and_register(struct call *call, struct pin *pinned)
{
    CUresult status = charge_pin(call, pinned);
    if (status == CUDA_SUCCESS)
        status = register_range(call, pinned->range.start, pinned->range.size);
    if (status != CUDA_SUCCESS)
        uncharge_pin(pinned);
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

/* It starts busy. NULL if memory has run out, here or among the loans. */
static struct pin *create_pin(const struct context *context, uint64_t address, uint64_t size,
                              enum pin_use use)
{
    struct pin *pinned = malloc(sizeof *pinned);
    if (!pinned || !loans_hold(address, size)) {
        free(pinned);
        return NULL;
    }
    *pinned = (struct pin){.range = {.start = address, .size = size},
                           .context = context,
                           .use = use,
                           .on_host = {.kind = CHARGE_PINNED},
                           .on_device = {CHARGE_DEVICE, context->device, 0},
                           .is_busy = true};
    range_map_insert(&pins, &pinned->range);
    return pinned;
}

static void forget_pin(void *released)
{
    struct pin *pinned = released;
    struct range *range = &pinned->range;
    put_back(pinned->edges, range->start, range->size);
    registered_pins -= pinned->is_registered;
    range_map_remove(&pins, range);
    loans_let_go(range->start, range->size);
    free(pinned);
}

static CUresult settle_pin(struct pin *pinned, CUresult status)
{
    pinned->is_busy = false;
    if (status != CUDA_SUCCESS)
        forget_pin(pinned);
    return status;
}

static CUresult unregister(struct pin *pinned)
{
    const struct range *range = &pinned->range;
    CUresult status = backend.cuMemHostUnregister((void *)range->start);
    /* Gives the heap's pages back. The bulk area may be in use for another context. */
    if (pinned->use != PIN_BULK && !pinned->is_registered)
        madvise((void *)range->start, range->size, MADV_REMOVE);
    uncharge_pin(pinned);
    return status;
}

CUresult arena_use_slot(struct call *call, uint64_t slot, uint64_t size)
{
    uint64_t bulk_size = channel_bulk_size(&session.channel);
    if (!session.arena || size > LARGEST_PIECE ||
        !range_within(slot, size, session.arena, bulk_size))
        return CUDA_ERROR_INVALID_VALUE;
    const struct pin *bulk = (struct pin *)range_map_at(&pins, session.arena);
    if (bulk)
        return bulk->is_busy ? STATUS_MUST_WAIT : CUDA_SUCCESS;
    struct pin *pinned = create_pin(call->context, session.arena, bulk_size, PIN_BULK);
    return pinned ? settle_pin(pinned, charge_and_register(call, pinned))
                  : CUDA_ERROR_OUT_OF_MEMORY;
}

static bool is_in_heap(uint64_t address, uint64_t size)
{
    uint64_t bulk_size = channel_bulk_size(&session.channel);
    return session.arena && size && (address | size) % CHANNEL_PAGE == 0 &&
           range_within(address, size, session.arena + bulk_size,
                        channel_arena_size(&session.channel) - bulk_size);
}

static bool is_free_in_heap(uint64_t address, uint64_t size)
{
    return is_in_heap(address, size) && !range_map_overlap(&pins, address, size);
}

static CUresult run_pinning(struct job *job)
{
    return charge_and_register(&job->call, ((struct pin_job *)job)->pin);
}

static CUresult finish_pinning(struct job *job, CUresult status)
{
    return settle_pin(((struct pin_job *)job)->pin, status);
}

static CUresult start_pinning(struct call *call, struct pin *pinned)
{
    static const struct job_kind kind = {.run = run_pinning, .finish = finish_pinning};
    struct pin_job *job = malloc(sizeof *job);
    if (!job)
        return settle_pin(pinned, CUDA_ERROR_OUT_OF_MEMORY);
    job->pin = pinned;
    return job_do(&job->job, &kind, call, pinned->range.size <= LARGEST_QUICK_SIZE);
}

static CUresult pin_in_heap(struct call *call, uint64_t address, uint64_t size, enum pin_use use)
{
    if (!is_free_in_heap(address, size))
        return CUDA_ERROR_INVALID_VALUE;
    struct pin *pinned = create_pin(call->context, address, size, use);
    return pinned ? start_pinning(call, pinned) : CUDA_ERROR_OUT_OF_MEMORY;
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
    /* A pin's page may show another, whose loan would then not be held. */
    if (!is_free_in_heap(address, size) || (pages[0] && !is_free_in_heap(pages[0], CHANNEL_PAGE)) ||
        (pages[1] && !is_free_in_heap(pages[1], CHANNEL_PAGE)))
        return CUDA_ERROR_INVALID_VALUE;
    struct pin *pinned = create_pin(call->context, address, size, PIN_PLAIN);
    if (!pinned)
        return CUDA_ERROR_OUT_OF_MEMORY;
    pinned->is_registered = true;
    registered_pins++;
    for (int i = 0; i < 2; i++) {
        if (pages[i] && !stand_in(pages[i], edge_of(address, size, i), &pinned->edges[i])) {
            forget_pin(pinned);
            return call_fail(call, CUDA_ERROR_NOT_SUPPORTED,
                             "the host cannot map single pages of this link's memory, as on "
                             "hugetlbfs. Register whole pages, or use cudaHostAlloc.");
        }
    }
    return start_pinning(call, pinned);
}

static CUresult run_unpinning(struct job *job)
{
    struct pin_job *unpinning = (struct pin_job *)job;
    unpinning->has_run = true;
    return unregister(unpinning->pin);
}

static CUresult finish_unpinning(struct job *job, CUresult status)
{
    const struct pin_job *unpinning = (struct pin_job *)job;
    unpinning->pin->is_busy = false;
    if (unpinning->has_run)
        forget_pin(unpinning->pin);
    return status;
}

/* The driver waits for running kernels, however little it is. */
CUresult handle_memory_unpin(struct call *call, const struct memory_unpin_request *request)
{
    static const struct job_kind kind = {.run = run_unpinning, .finish = finish_unpinning};
    struct pin *pinned = (struct pin *)range_map_at(&pins, request->address);
    if (!pinned || pinned->is_busy || pinned->use == PIN_BULK)
        return CUDA_ERROR_INVALID_VALUE;
    struct pin_job *job = malloc(sizeof *job);
    if (!job)
        return CUDA_ERROR_OUT_OF_MEMORY;
    job->pin = pinned;
    job->has_run = false;
    pinned->is_busy = true;
    return job_start(&job->job, &kind, call);
}

static void release_pin(void *pinned)
{
    unregister(pinned);
}

static void close_pins(struct context *context)
{
    uint64_t address = 0;
    for (struct pin *pinned; (pinned = (struct pin *)range_map_next(&pins, address));) {
        address = pinned->range.start + pinned->range.size;
        if (pinned->context == context && !pinned->is_busy) {
            pinned->is_busy = true;
            release_later(context, release_pin, forget_pin, pinned);
        }
    }
}

static struct context_part part;
CONTEXT_PART(part, .stage = CLOSING_MEMORY, .close = close_pins)

ORDERINGS({MESSAGE_MEMORY_UNPIN, .standing = backlog_standing_beside_kernels})
