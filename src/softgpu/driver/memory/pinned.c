#include "softgpu/driver/memory/pinned.h"

#include <sys/mman.h>
#include <unistd.h>

#include "softgpu/driver/core/log.h"
#include "softgpu/driver/memory/memory.h"
#include "softgpu/driver/order/capture.h"

static CUresult enter(struct context **context)
{
    CUresult result = context_current(context);
    return result ? result : capture_check_unsafe_call(*context);
}

static CUresult pin(struct context *context, void *start, size_t size, enum region_kind kind,
                    bool writable)
{
    struct region region = {
        .address = (uintptr_t)start,
        .size = size,
        .host = start,
        .kind = kind,
        .access = writable ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ,
        .owner = context,
    };
    if (address_map_find(region.address, size))
        return refuse(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
                      "the range at %p overlaps pinned memory", start);
    return address_map_insert(&region) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static void unpin(struct region region)
{
    address_map_remove(region.address);
    if (region.kind == REGION_PINNED)
        munmap(region.host, region.size);
}

static CUresult allocate(void **pointer, size_t size, unsigned flags)
{
    const unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    struct context *context;
    CUresult result = enter(&context);
    if (result)
        return result;
    if (!pointer || (flags & ~known))
        return CUDA_ERROR_INVALID_VALUE;
    *pointer = NULL;
    if (!size)
        return CUDA_SUCCESS;

    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return refuse(CUDA_ERROR_OUT_OF_MEMORY, "the host cannot supply %zu bytes to pin", size);
    result = pin(context, start, size, REGION_PINNED, true);
    if (result)
        munmap(start, size);
    else
        *pointer = start;
    return result;
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
    driver_lock();
    CUresult result = driver_unlock(allocate(pointer, size, flags));
    if (!result && size)
        memory_fill_with_junk(*pointer, size);
    return result;
}

static bool is_host_memory(const void *start, size_t size)
{
    uintptr_t address = (uintptr_t)start;
    uintptr_t slack = address % (uintptr_t)sysconf(_SC_PAGESIZE);
    /* msync fails if any page of the range is unmapped, and with MS_ASYNC does nothing else. */
    return address + size > address && !memory_is_device(address) &&
           msync((void *)(address - slack), size + slack, MS_ASYNC) == 0;
}

static CUresult register_range(void *start, size_t size, unsigned flags)
{
    const unsigned known = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                           CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY;
    struct context *context;
    CUresult result = enter(&context);
    if (result)
        return result;
    if ((flags & ~known) || !is_host_memory(start, size))
        return CUDA_ERROR_INVALID_VALUE;
    return pin(context, start, size, REGION_REGISTERED, !(flags & CU_MEMHOSTREGISTER_READ_ONLY));
}

CUresult cuMemHostRegister(void *start, size_t size, unsigned flags)
{
    driver_lock();
    return driver_unlock(register_range(start, size, flags));
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *mapped, void *pointer, unsigned flags)
{
    driver_lock();
    const struct region *region = address_map_find((uintptr_t)pointer, 1);
    if (!mapped || flags || !region || region->device)
        return driver_unlock(CUDA_ERROR_INVALID_VALUE);
    *mapped = (uintptr_t)pointer;
    return driver_unlock(CUDA_SUCCESS);
}

static CUresult release(const void *start, enum region_kind kind, CUresult if_unknown)
{
    struct context *context;
    CUresult result = enter(&context);
    if (result)
        return result;
    queues_drain_everywhere();
    const struct region *region = address_map_find((uintptr_t)start, 1);
    if (!region || region->kind != kind)
        return if_unknown;
    if (region->host != start)
        return CUDA_ERROR_INVALID_VALUE;
    unpin(*region);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *start)
{
    driver_lock();
    return driver_unlock(
        release(start, REGION_PINNED, start ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS));
}

CUresult cuMemHostUnregister(void *start)
{
    driver_lock();
    return driver_unlock(release(start, REGION_REGISTERED, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED));
}

void pinned_release_all(const struct context *context)
{
    const struct region *region;
    for (uint64_t address = 0; (region = address_map_find(address, UINT64_MAX));) {
        address = region->address + region->size;
        if (region->owner == context)
            unpin(*region);
    }
}
