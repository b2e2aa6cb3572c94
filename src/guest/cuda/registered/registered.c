#include "guest/cuda/registered/registered.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "guest/core/report.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory/memory.h"
#include "guest/cuda/pinned/pin_table.h"
#include "guest/cuda/registered/remap.h"

/* PyTorch reads all of a pointer's attributes only to learn whether it is pinned. */
#define LARGEST_MAPPED_IN_PASSING (64 * MIB)

static CUresult map(struct pin *pin, struct error *error)
{
    struct pin *alias = malloc(sizeof *alias);
    if (!alias) {
        fail(error, "the program is out of memory");
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *alias = *pin;
    CUresult status = remap_open(pin->context, pin->range.start, pin->size, &alias->remap, error);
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

static CUresult map_or_report(struct pin *pin)
{
    struct error error = {""};
    CUresult status = map(pin, &error);
    if (error.text[0])
        report("kernels cannot reach registered memory, because %s.", error.text);
    return status;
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
    status = check_range(address, size);
    if (status == CUDA_SUCCESS && flags & CU_MEMHOSTREGISTER_DEVICEMAP)
        status = map_or_report(pin);
    if (status == CUDA_SUCCESS)
        pin_add(pin);
    else
        free(pin);
    return status;
}

static CUresult unregister(struct pin *pin)
{
    CUresult status = CUDA_SUCCESS;
    if (pin->twin) {
        pin_remove(pin->twin);
        status = remap_close(pin->twin->remap);
        free(pin->twin);
    }
    pin_remove(pin);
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
    return status == CUDA_SUCCESS ? unregister(pin) : status;
}

void pinned_unregister_all(const struct context *context)
{
    uint64_t address = 0;
    for (struct pin *pin; (pin = pin_next(context, PIN_REGISTERED, address));) {
        address = pin->range.start;
        unregister(pin);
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
    CUresult status = pin->twin ? CUDA_SUCCESS : map_or_report(pin);
    if (status == CUDA_SUCCESS)
        *address += pin->twin->range.start - pin->range.start;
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
        map(pin, &unwanted);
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
