#include "guest/cuda/pinned.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "generated/remote.h"
#include "guest/cuda/capture.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/remap.h"
#include "guest/cuda/report.h"
#include "guest/cuda/task.h"

enum pin_kind {
    PIN_SHARED = 1 << 0,
    PIN_PRIVATE = 1 << 1,
    PIN_REGISTERED = 1 << 2,
    PIN_MANAGED = 1 << 3,
    PIN_ALIAS = 1 << 4, /* where registered memory lies in the arena, once kernels need it */
};

struct pin {
    struct range range;
    uint64_t size; /* as the program asked for it; the range of an allocation is whole pages */
    struct context *context;
    enum pin_kind kind;
    unsigned flags;
    struct pin *alias;
    struct buffer_traits traits;
};

static struct range_map shared_pins, private_pins;

bool pinned_can_be_shared(void)
{
    return shortcut_is_on(SHORTCUT_ZERO_COPY) &&
           !(session.channel.flags & (CHANNEL_PRIVATE_ARENA | CHANNEL_SLOW_ARENA));
}

static bool is_in_arena(uint64_t address)
{
    return range_within(address, 1, session.arena, channel_arena_size(&session.channel));
}

static struct range_map *map_for(uint64_t address)
{
    return is_in_arena(address) ? &shared_pins : &private_pins;
}

static struct pin *find_pin(const void *pointer)
{
    return (struct pin *)range_map_overlap(map_for((uintptr_t)pointer), (uintptr_t)pointer, 1);
}

enum space pinned_classify(uint64_t address, uint64_t size)
{
    const struct pin *pin = find_pin((void *)address);
    if (pin && range_within(address, size, pin->range.start, pin->size))
        return is_in_arena(address) ? SPACE_SHARED : SPACE_PRIVATE;
    return pin || is_in_arena(address) ? SPACE_INVALID : SPACE_PAGEABLE;
}

static CUresult pin_on_host(const struct pin *pin)
{
    uint32_t context = pin->context->object.id;
    uint64_t start = pin->range.start, size = pin->range.size;
    return pin->kind == PIN_MANAGED
               ? remote_memory_pin_managed(
                     &(struct memory_pin_managed_request){context, start, size})
               : remote_memory_pin(&(struct memory_pin_request){context, start, size});
}

static bool place_in_arena(struct pin *pin)
{
    uint64_t bulk_size = channel_bulk_size(&session.channel);
    if (!pinned_can_be_shared() ||
        !range_map_place(&shared_pins, &pin->range, session.arena + bulk_size,
                         channel_arena_size(&session.channel) - bulk_size, CHANNEL_PAGE))
        return false;
    if (pin_on_host(pin) == CUDA_SUCCESS)
        return true;
    range_map_remove(&shared_pins, &pin->range);
    return false;
}

static void free_pin(struct pin *pin)
{
    range_map_remove(map_for(pin->range.start), &pin->range);
    if (pin->kind == PIN_PRIVATE) {
        tasks_forget_memory(pin->range.start, pin->range.size);
        munmap((void *)pin->range.start, pin->range.size);
    }
    free(pin);
}

static bool place_in_ram(struct pin *pin)
{
    void *memory =
        mmap(NULL, pin->range.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    pin->kind = PIN_PRIVATE;
    pin->range.start = (uintptr_t)memory;
    /* The program has unmapped such memory without unregistering it. */
    for (struct range *stale;
         (stale = range_map_overlap(&private_pins, pin->range.start, pin->range.size));) {
        ((struct pin *)stale)->kind = PIN_REGISTERED;
        free_pin((struct pin *)stale);
    }
    range_map_insert(&private_pins, &pin->range);
    return true;
}

static CUresult new_pin(enum pin_kind kind, uint64_t size, unsigned flags, struct pin **pin)
{
    struct context *context;
    CUresult status = context_current(&context);
    if (status == CUDA_SUCCESS)
        status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    *pin = malloc(sizeof **pin);
    if (!*pin)
        return CUDA_ERROR_OUT_OF_MEMORY;
    uint64_t extent = kind == PIN_REGISTERED ? size : align_up(size, CHANNEL_PAGE);
    **pin = (struct pin){
        .range.size = extent, .size = size, .context = context, .kind = kind, .flags = flags};
    return CUDA_SUCCESS;
}

CUresult api_cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
    if (!pointer || flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP |
                              CU_MEMHOSTALLOC_WRITECOMBINED))
        return CUDA_ERROR_INVALID_VALUE;
    *pointer = NULL;
    if (!size)
        return CUDA_SUCCESS;
    struct pin *pin;
    CUresult status = new_pin(PIN_SHARED, size, flags, &pin);
    if (status != CUDA_SUCCESS)
        return status;
    if (!place_in_arena(pin) && !place_in_ram(pin)) {
        free(pin);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *pointer = (void *)pin->range.start;
    return CUDA_SUCCESS;
}

CUresult api_cuMemAllocHost_v2(void **pointer, size_t size)
{
    return api_cuMemHostAlloc(pointer, size, 0);
}

static struct pin *pin_starting_at(const void *pointer, unsigned kinds)
{
    struct pin *pin = find_pin(pointer);
    return pin && pin->range.start == (uintptr_t)pointer && pin->kind & kinds ? pin : NULL;
}

/* If its pages cannot move back, they stay in the arena for good. */
static struct pin *take_alias(struct pin *pin)
{
    struct pin *alias = pin->alias;
    pin->alias = NULL;
    if (alias && !remap_out_of_arena(pin->range.start, pin->range.size)) {
        alias->context = NULL;
        return NULL;
    }
    return alias;
}

static CUresult unpin(struct pin *pin)
{
    struct pin *alias = take_alias(pin);
    CUresult status = alias ? unpin(alias) : CUDA_SUCCESS;
    if (is_in_arena(pin->range.start))
        status = remote_memory_unpin(
            &(struct memory_unpin_request){pin->context->object.id, pin->range.start});
    free_pin(pin);
    return status;
}

static CUresult release(const void *pointer, unsigned kinds, CUresult if_unknown)
{
    CUresult status = capture_check_unsafe_call();
    if (status == CUDA_SUCCESS)
        status = pin_starting_at(pointer, kinds) ? contexts_drain_all() : if_unknown;
    if (status != CUDA_SUCCESS)
        return status;
    struct pin *pin = pin_starting_at(pointer, kinds);
    return pin ? unpin(pin) : if_unknown;
}

CUresult api_cuMemFreeHost(void *pointer)
{
    return pointer ? release(pointer, PIN_SHARED | PIN_PRIVATE, CUDA_ERROR_INVALID_VALUE)
                   : capture_check_unsafe_call();
}

/* For memory that is of no use unless kernels can reach it. */
static CUresult new_pin_in_arena(enum pin_kind kind, uint64_t size, struct pin **pin)
{
    if (!pinned_can_be_shared()) {
        report("kernels cannot reach managed or mapped host memory, as this link to the GPU has no "
               "fast shared memory. Copy the data to the device instead.");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    CUresult status = new_pin(kind, size, 0, pin);
    if (status != CUDA_SUCCESS || place_in_arena(*pin))
        return status;
    free(*pin);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult api_cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    if (!address || !size || (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST))
        return CUDA_ERROR_INVALID_VALUE;
    struct pin *pin;
    CUresult status = new_pin_in_arena(PIN_MANAGED, size, &pin);
    if (status == CUDA_SUCCESS)
        *address = pin->range.start;
    return status;
}

CUresult pinned_free_managed(uint64_t address)
{
    return release((void *)address, PIN_MANAGED, CUDA_ERROR_INVALID_VALUE);
}

CUresult api_cuMemHostRegister_v2(void *pointer, size_t size, unsigned flags)
{
    uint64_t address = (uintptr_t)pointer;
    if (!size || address + size < address ||
        flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                  CU_MEMHOSTREGISTER_READ_ONLY))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    const struct pin *other = (struct pin *)range_map_overlap(&private_pins, address, size);
    if (other && other->kind == PIN_REGISTERED)
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    if (other || memory_classify(address, size, CU_MEMORYTYPE_HOST) != SPACE_PAGEABLE)
        return CUDA_ERROR_INVALID_VALUE;
    struct pin *pin;
    status = new_pin(PIN_REGISTERED, size, flags, &pin);
    if (status != CUDA_SUCCESS)
        return status;
    pin->range.start = address;
    range_map_insert(&private_pins, &pin->range);
    return CUDA_SUCCESS;
}

CUresult api_cuMemHostUnregister(void *pointer)
{
    bool is_ordinary =
        memory_classify((uintptr_t)pointer, 1, CU_MEMORYTYPE_UNIFIED) == SPACE_PAGEABLE;
    return release(pointer, PIN_REGISTERED,
                   is_ordinary ? CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED : CUDA_ERROR_INVALID_VALUE);
}

/* 0 if kernels cannot reach it. */
static uint64_t device_address(const struct pin *pin, uint64_t address)
{
    if (pin->alias)
        return pin->alias->range.start + (address - pin->range.start);
    return is_in_arena(address) ? address : 0;
}

static CUresult make_reachable(struct pin *pin)
{
    if (pinned_can_be_shared() &&
        (pin->kind != PIN_REGISTERED || !remap_is_possible(pin->range.start, pin->range.size))) {
        report("kernels cannot reach this host memory: %s",
               pin->kind == PIN_REGISTERED
                   ? "it is not whole pages of private memory. Align it, or use cudaHostAlloc."
                   : "the memory shared with the host was full. Pin less, or enlarge it.");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    struct pin *alias;
    CUresult status = new_pin_in_arena(PIN_ALIAS, pin->range.size, &alias);
    if (status != CUDA_SUCCESS)
        return status;
    if (alias->context != pin->context ||
        !remap_into_arena(pin->range.start, pin->range.size, alias->range.start)) {
        unpin(alias);
        return CUDA_ERROR_MAP_FAILED;
    }
    pin->alias = alias;
    return CUDA_SUCCESS;
}

CUresult api_cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *pointer, unsigned flags)
{
    struct pin *pin = find_pin(pointer);
    if (!address || !pin || pin->kind == PIN_MANAGED || flags)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult status = CUDA_SUCCESS;
    if (!device_address(pin, (uintptr_t)pointer)) {
        /* A download that is under way would write to the old pages. */
        status = contexts_drain_all();
        pin = find_pin(pointer);
    }
    if (status == CUDA_SUCCESS && !pin)
        status = CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS && !device_address(pin, (uintptr_t)pointer))
        status = make_reachable(pin);
    if (status == CUDA_SUCCESS)
        *address = device_address(pin, (uintptr_t)pointer);
    return status;
}

bool pinned_describe(uint64_t address, struct pointer_facts *facts)
{
    struct pin *pin = find_pin((void *)address);
    if (!pin || !pin->context || address - pin->range.start >= pin->size)
        return false;
    *facts = (struct pointer_facts){
        .type = pin->kind == PIN_MANAGED ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
        .is_managed = pin->kind == PIN_MANAGED,
        .context = pin->context,
        .device = pin->context->ordinal,
        .start = pin->range.start,
        .size = pin->size,
        .on_device = device_address(pin, address),
        .on_host = address,
        .traits = &pin->traits,
        .is_read_only = pin->kind == PIN_REGISTERED && pin->flags & CU_MEMHOSTREGISTER_READ_ONLY,
    };
    return true;
}

CUresult api_cuMemHostGetFlags(unsigned *flags, void *pointer)
{
    const struct pin *pin = find_pin(pointer);
    if (!flags || !pin)
        return CUDA_ERROR_INVALID_VALUE;
    *flags = pin->flags | CU_MEMHOSTALLOC_DEVICEMAP;
    return CUDA_SUCCESS;
}

static void forget_in(const struct range_map *map, const struct context *context)
{
    uint64_t address = 0;
    for (struct pin *pin; (pin = (struct pin *)range_map_next(map, address));) {
        address = pin->range.start + pin->range.size;
        if (pin->context == context)
            free_pin(pin);
    }
}

void pinned_unregister_all(const struct context *context)
{
    uint64_t address = 0;
    for (struct pin *pin; (pin = (struct pin *)range_map_next(&private_pins, address));) {
        address = pin->range.start + pin->range.size;
        if (pin->context == context && pin->kind == PIN_REGISTERED)
            unpin(pin);
    }
}

void pinned_forget_context(const struct context *context)
{
    forget_in(&shared_pins, context);
    forget_in(&private_pins, context);
}
