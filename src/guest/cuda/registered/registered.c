#include "guest/cuda/registered/registered.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "guest/core/claims.h"
#include "guest/core/holds.h"
#include "guest/core/report.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory/memory.h"
#include "guest/cuda/pinned/pin_table.h"
#include "guest/cuda/registered/remap.h"

/* PyTorch reads all of a pointer's attributes only to learn whether it is pinned. */
#define LARGEST_MAPPED_IN_PASSING (64 * MIB)

/* Its address names the claims on the program's memory. */
static char registrations;

static CUresult map(struct pin *pin, struct error *error)
{
    struct pin *alias = malloc(sizeof *alias);
    if (!alias) {
        fail(error, "the program is out of memory");
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *alias = *pin;
    object_hold(&pin->context->object);
    CUresult status = remap_open(pin->context, pin->range.start, pin->size, &alias->remap, error);
    object_let_go(&pin->context->object);
    if (status != CUDA_SUCCESS) {
        free(alias);
        return status;
    }
    alias->kind = PIN_ALIAS;
    alias->range.start = remap_device_address(alias->remap);
    alias->twin = pin;
    pin->twin = alias;
    pin_add(alias);
    return CUDA_SUCCESS;
}

/* Maps a registration unless another thread has meanwhile, and finds its device address. */
static CUresult map_late(uint64_t start, uint64_t *on_device, struct error *error)
{
    struct claim claim;
    claim_part(&claim, &registrations, start, 1);
    struct pin *pin = pin_starting_at(start, PIN_REGISTERED);
    CUresult status = pin ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    if (pin && !pin->twin)
        status = map(pin, error);
    if (status == CUDA_SUCCESS)
        *on_device = pin->twin->range.start;
    claim_end(&claim);
    return status;
}

static void report_unmapped(const struct error *error)
{
    if (error->text[0])
        report("kernels cannot reach registered memory, because %s.", error->text);
}

/* msync fails if a page is not mapped, and with this flag does nothing else. */
static bool is_mapped(uint64_t address, uint64_t size)
{
    uint64_t slack = address % CHANNEL_PAGE;
    return msync((void *)(address - slack), size + slack, MS_ASYNC) == 0;
}

static CUresult check_range(uint64_t address, uint64_t size)
{
    const struct pin *other = pin_find(address, size);
    if (other && other->kind == PIN_REGISTERED)
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    return !other && memory_classify(address, size, CU_MEMORYTYPE_HOST) == SPACE_PAGEABLE &&
                   is_mapped(address, size)
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult api_cuMemHostRegister_v2(void *pointer, size_t size, unsigned flags)
{
    uint64_t address = (uintptr_t)pointer;
    struct context *context;
    CUresult status = context_current(&context);
    if (status != CUDA_SUCCESS)
        return status;
    if (!size || address + size < address ||
        flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                  CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY))
        return CUDA_ERROR_INVALID_VALUE;
    static struct context_watcher watcher = {.at[BEFORE_CLOSE] = pinned_unregister_all};
    contexts_watch(&watcher);
    struct pin *pin;
    status = pin_create(PIN_REGISTERED, size, flags & CU_MEMHOSTREGISTER_PORTABLE, &pin);
    if (status != CUDA_SUCCESS)
        return status;
    pin->range.start = address;
    pin->is_read_only = flags & CU_MEMHOSTREGISTER_READ_ONLY;
    struct claim claim;
    struct error error = {""};
    object_hold(&context->object);
    claim_part(&claim, &registrations, address, size);
    status = check_range(address, size);
    if (status == CUDA_SUCCESS && flags & CU_MEMHOSTREGISTER_DEVICEMAP)
        status = map(pin, &error);
    claim_end(&claim);
    object_let_go(&context->object);
    report_unmapped(&error);
    if (status == CUDA_SUCCESS)
        pin_add(pin);
    else
        free(pin);
    return status;
}

/* Under a claim on its start. */
static CUresult unregister(struct pin *pin)
{
    CUresult status = CUDA_SUCCESS;
    pin_remove(pin);
    if (pin->twin) {
        pin_remove(pin->twin);
        object_hold(&pin->context->object);
        status = remap_close(pin->twin->remap);
        object_let_go(&pin->context->object);
        free(pin->twin);
    }
    free(pin);
    return status;
}

CUresult api_cuMemHostUnregister(void *pointer)
{
    bool is_ordinary =
        memory_classify((uintptr_t)pointer, 1, CU_MEMORYTYPE_UNIFIED) == SPACE_PAGEABLE;
    CUresult if_unknown =
        is_ordinary ? CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED : CUDA_ERROR_INVALID_VALUE;
    struct pin *pin;
    CUresult status = pin_find_idle(pointer, PIN_REGISTERED, if_unknown, &pin);
    if (status != CUDA_SUCCESS)
        return status;
    struct claim claim;
    claim_part(&claim, &registrations, (uintptr_t)pointer, 1);
    pin = pin_starting_at((uintptr_t)pointer, PIN_REGISTERED);
    status = pin ? unregister(pin) : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    claim_end(&claim);
    return status;
}

void pinned_unregister_all(const struct context *context)
{
    uint64_t address = 0;
    for (struct pin *pin; (pin = pin_next(context, PIN_REGISTERED, address));) {
        address = pin->range.start;
        struct claim claim;
        claim_part(&claim, &registrations, address, 1);
        pin = pin_next(context, PIN_REGISTERED, address);
        if (pin && pin->range.start == address)
            unregister(pin);
        claim_end(&claim);
    }
}

static CUresult find_on_device(struct pin *pin, uint64_t *address)
{
    if (pin->kind == PIN_PRIVATE) {
        report("kernels cannot reach this pinned host memory, because %s.", pin->obstacle);
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    if (pin->kind != PIN_REGISTERED)
        return CUDA_SUCCESS;
    uint64_t start = pin->range.start, on_device = pin->twin ? pin->twin->range.start : 0;
    CUresult status = CUDA_SUCCESS;
    if (!on_device) {
        struct error error = {""};
        status = map_late(start, &on_device, &error);
        report_unmapped(&error);
    }
    if (status == CUDA_SUCCESS)
        *address += on_device - start;
    return status;
}

CUresult pinned_find_on_device(uint64_t *address)
{
    struct pin *pin = pin_find(*address, 1);
    return pin && !memory_span_around(*address) ? find_on_device(pin, address) : CUDA_SUCCESS;
}

void pinned_map_if_small(uint64_t address)
{
    struct pin *pin = pin_find(address, 1);
    struct error unwanted;
    if (pin && pin->kind == PIN_REGISTERED && !pin->twin && pin->size <= LARGEST_MAPPED_IN_PASSING)
        map_late(pin->range.start, &address, &unwanted);
}

CUresult api_cuMemHostGetDevicePointer_v2(CUdeviceptr *on_device, void *pointer, unsigned flags)
{
    struct context *context;
    CUresult status = context_current(&context);
    if (status != CUDA_SUCCESS)
        return status;
    /* NVIDIA's driver answers for the rest of a registration's pages too. */
    uint64_t address = (uintptr_t)pointer;
    struct pin *pin = pin_find(address, 1);
    pin = pin ? pin : pin_find(address - address % CHANNEL_PAGE, CHANNEL_PAGE);
    if (!on_device || !pin || pin->kind == PIN_MANAGED || flags)
        return CUDA_ERROR_INVALID_VALUE;
    status = find_on_device(pin, &address);
    if (status == CUDA_SUCCESS)
        *on_device = address;
    return status;
}
