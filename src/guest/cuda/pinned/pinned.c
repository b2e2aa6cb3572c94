#include "guest/cuda/pinned/pinned.h"

#include <stdlib.h>

#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/holds.h"
#include "guest/core/report.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory/addresses.h"
#include "guest/cuda/memory/memory.h"
#include "guest/cuda/pinned/arena.h"
#include "guest/cuda/pinned/pin_table.h"
#include "guest/cuda/pools/pool.h"
#include "guest/cuda/streams/host_tasks.h"

static CUresult pin_on_host(const struct pin *pin)
{
    uint32_t context = pin->context->object.id;
    uint64_t start = pin->range.start, size = pin->range.size;
    if (pin->kind != PIN_MANAGED)
        return remote_memory_pin(&(struct memory_pin_request){context, start, size});
    struct memory_pin_managed_request request = {context, start, size};
    bool has_offered = pools_offer_memory();
    CUresult status = remote_memory_pin_managed(&request);
    return pools_give_way(status, has_offered) ? remote_memory_pin_managed(&request) : status;
}

/* Returns why it cannot, or NULL. */
static const char *place_in_arena(struct pin *pin)
{
    if (!arena_can_be_shared())
        return arena_obstacle();
    pin->block = arena_take(pin->range.size);
    if (!pin->block)
        return arena_why_full();
    pin->range.start = pin->block->range.start;
    if (pin_on_host(pin) == CUDA_SUCCESS)
        return NULL;
    arena_give_back(pin->block);
    pin->block = NULL;
    return arena_why_refused;
}

static CUresult refuse_to_map(const struct pin *pin)
{
    /* The worker has said which of its quotas managed memory would pass. */
    if (pin->kind != PIN_MANAGED || pin->obstacle != arena_why_refused)
        report("kernels cannot reach %s memory, because %s.",
               pin->kind == PIN_MANAGED ? "managed" : "mapped host", pin->obstacle);
    return arena_can_be_shared() ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_NOT_SUPPORTED;
}

/* One that has left the table. */
static void free_pin(struct pin *pin)
{
    if (pin->block) {
        arena_give_back(pin->block);
    } else {
        tasks_forget_memory(pin->range.start, pin->range.size);
        addresses_unmap_private_pin(pin->range.start);
    }
    free(pin);
}

static void forget_context(const struct context *context)
{
    uint64_t address = 0;
    for (struct pin *pin;
         (pin = pin_next(context, PIN_SHARED | PIN_PRIVATE | PIN_MANAGED, address));) {
        address = pin->range.start;
        pin_remove(pin);
        free_pin(pin);
    }
}

static struct context_watcher watcher = {.at[AFTER_CLOSE] = forget_context};

static CUresult place(struct pin *pin)
{
    pin->obstacle = place_in_arena(pin);
    if (!pin->obstacle)
        return CUDA_SUCCESS;
    if (pin->kind == PIN_MANAGED || pin->flags & CU_MEMHOSTALLOC_DEVICEMAP)
        return refuse_to_map(pin);
    pin->kind = PIN_PRIVATE;
    pin->range.start = addresses_map_private_pin(pin->range.size);
    return pin->range.start ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult allocate(enum pin_kind kind, uint64_t size, unsigned flags, uint64_t *address)
{
    struct pin *pin;
    CUresult status = pin_create(kind, size, flags, &pin);
    if (status != CUDA_SUCCESS)
        return status;
    contexts_watch(&watcher);
    object_hold(&pin->context->object);
    status = place(pin);
    object_let_go(&pin->context->object);
    if (status != CUDA_SUCCESS) {
        free(pin);
        return status;
    }
    pin_add(pin);
    *address = pin->range.start;
    return CUDA_SUCCESS;
}

CUresult api_cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
    struct context *context;
    CUresult status = context_current(&context);
    if (status != CUDA_SUCCESS)
        return status;
    if (!pointer || flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP |
                              CU_MEMHOSTALLOC_WRITECOMBINED))
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t address = 0;
    status = size ? allocate(PIN_SHARED, size, flags, &address) : CUDA_SUCCESS;
    *pointer = (void *)address;
    return status;
}

CUresult api_cuMemAllocHost_v2(void **pointer, size_t size)
{
    return api_cuMemHostAlloc(pointer, size, 0);
}

CUresult api_cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    if (!address || !size || (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST))
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t start;
    CUresult status = allocate(PIN_MANAGED, size, 0, &start);
    if (status == CUDA_SUCCESS)
        *address = start;
    return status;
}

static CUresult release(const void *pointer, unsigned kinds)
{
    struct pin *pin;
    CUresult status = pin_find_idle(pointer, kinds, CUDA_ERROR_INVALID_VALUE, &pin);
    if (status != CUDA_SUCCESS)
        return status;
    pin_remove(pin);
    object_hold(&pin->context->object);
    if (pin->block)
        status = remote_memory_unpin(
            &(struct memory_unpin_request){pin->context->object.id, pin->range.start});
    object_let_go(&pin->context->object);
    free_pin(pin);
    return status;
}

CUresult api_cuMemFreeHost(void *pointer)
{
    return pointer ? release(pointer, PIN_SHARED | PIN_PRIVATE) : capture_check_unsafe_call();
}

CUresult pinned_free_managed(uint64_t address)
{
    return release((void *)address, PIN_MANAGED);
}

CUresult api_cuMemHostGetFlags(unsigned *flags, void *pointer)
{
    struct context *context;
    CUresult status = context_current(&context);
    if (status != CUDA_SUCCESS)
        return status;
    const struct pin *pin = pin_find((uintptr_t)pointer, 1);
    /* NVIDIA's driver answers for the program's own mappings too. */
    struct pointer_facts facts = {0};
    bool is_mapping =
        memory_describe((uintptr_t)pointer, &facts) && facts.mapping && facts.on_device;
    if (!flags || !(pin || is_mapping))
        return CUDA_ERROR_INVALID_VALUE;
    *flags = (pin ? pin->flags : CU_MEMHOSTALLOC_PORTABLE) | CU_MEMHOSTALLOC_DEVICEMAP;
    return CUDA_SUCCESS;
}
