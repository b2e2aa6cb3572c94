/* The virtual memory API. It needs no context, and what it creates outlives them all. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "softgpu/driver/core/log.h"
#include "softgpu/driver/memory/memory.h"
#include "softgpu/driver/memory/reservation.h"
#include "softgpu/driver/order/queue.h"

/* Shared pages, which mremap can show at any number of aliases with no descriptor held open. */
struct allocation {
    struct device *device;
    uint8_t *pages;
    uint64_t size;
    unsigned references; /* its handle and its mappings */
};

static CUresult check_location(const CUmemLocation *location, struct device **device)
{
    if (location->type != CU_MEM_LOCATION_TYPE_DEVICE)
        return CUDA_ERROR_INVALID_VALUE;
    return device_find(location->id, device);
}

static CUresult check_properties(const CUmemAllocationProp *properties, struct device **device)
{
    CUresult result = driver_ready();
    if (result)
        return result;
    if (!properties || properties->type != CU_MEM_ALLOCATION_TYPE_PINNED)
        return CUDA_ERROR_INVALID_VALUE;
    if (properties->requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE)
        return CUDA_ERROR_NOT_SUPPORTED;
    return check_location(&properties->location, device);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    struct device *device;
    CUresult result = check_properties(properties, &device);
    if (result)
        return result;
    if (!granularity || option > CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)
        return CUDA_ERROR_INVALID_VALUE;
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    CUresult result = driver_ready();
    if (result)
        return result;
    if (!address || !size || (size | hint) % (uint64_t)sysconf(_SC_PAGESIZE) ||
        (alignment & (alignment - 1)) || flags)
        return CUDA_ERROR_INVALID_VALUE;
    driver_lock();
    const struct reservation *reservation = reservation_create(size, alignment, hint);
    if (reservation)
        *address = reservation->range.start;
    return driver_unlock(reservation ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
}

static CUresult free_addresses(uint64_t address, uint64_t size)
{
    queues_drain_everywhere(); /* a running kernel may still hold the alias */
    struct reservation *reservation = reservation_find(address, size);
    if (!reservation || reservation->range.size != size || address_map_find(address, size))
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "0x%" PRIx64 " is not a whole reservation with nothing mapped", address);
    reservation_destroy(reservation);
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    driver_lock();
    CUresult result = driver_ready();
    return driver_unlock(result ? result : free_addresses(address, size));
}

static void release_allocation(void *object)
{
    struct allocation *allocation = object;
    if (--allocation->references)
        return;
    munmap(allocation->pages, allocation->size);
    device_refund(allocation->device, allocation->size);
    free(allocation);
}

/*
 * Before a reference is dropped. If it is the last, this frees the pages with the lock given up, as
 * a gibibyte takes the kernel a third of a second.
 */
static void free_pages_early(struct allocation *allocation)
{
    if (allocation->references > 1 || allocation->size <= GRANULARITY)
        return;
    allocation->references++;
    driver_unlock(CUDA_SUCCESS);
    madvise(allocation->pages, allocation->size, MADV_REMOVE);
    driver_lock();
    release_allocation(allocation);
}

static const struct handle_kind allocation_kind = {.dispose = release_allocation};

static struct allocation *create_allocation(struct device *device, uint64_t size)
{
    if (device_charge(device, size))
        return NULL;
    struct allocation *allocation = malloc(sizeof *allocation);
    void *pages = allocation ? mmap(NULL, size, PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                             : MAP_FAILED;
    if (pages == MAP_FAILED) {
        refuse(CUDA_ERROR_OUT_OF_MEMORY, "the host cannot supply %" PRIu64 " bytes: %s", size,
               strerror(errno));
        free(allocation);
        device_refund(device, size);
        return NULL;
    }
    memory_fill_with_junk(pages, size);
    *allocation = (struct allocation){device, pages, size, 1};
    return allocation;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    struct device *device;
    CUresult result = check_properties(properties, &device);
    if (result)
        return result;
    if (!handle || !size || size % GRANULARITY || flags)
        return CUDA_ERROR_INVALID_VALUE;
    struct allocation *allocation = create_allocation(device, size);
    if (!allocation)
        return CUDA_ERROR_OUT_OF_MEMORY;
    driver_lock();
    *handle = (uintptr_t)handle_open(&allocation_kind, NULL, allocation);
    return driver_unlock(*handle ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    CUresult result = driver_ready();
    if (result)
        return result;
    driver_lock();
    struct allocation *allocation = handle_find(&allocation_kind, NULL, (void *)handle);
    if (allocation)
        free_pages_early(allocation);
    if (!handle_find(&allocation_kind, NULL, (void *)handle))
        return driver_unlock(CUDA_ERROR_INVALID_VALUE);
    handle_close((void *)handle);
    return driver_unlock(CUDA_SUCCESS);
}

/*
 * Lets the pages go, but leaves the alias usable: unmapping waits for no kernel, and one that still
 * uses the range must not bring the process down.
 */
static void clear_alias(const struct region *region)
{
    (void)mmap(region->host, region->size, PROT_READ | PROT_WRITE,
               MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static CUresult map(uint64_t address, uint64_t size, size_t offset,
                    CUmemGenericAllocationHandle handle)
{
    struct allocation *allocation = handle_find(&allocation_kind, NULL, (void *)handle);
    if (!allocation || !size || address % GRANULARITY)
        return CUDA_ERROR_INVALID_VALUE;
    if (offset || size != allocation->size)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "an allocation is mapped whole");
    const struct reservation *reservation = reservation_find(address, size);
    if (!reservation || address_map_find(address, size))
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "the range at 0x%" PRIx64 " is not reserved, or is mapped already", address);

    struct region region = {.address = address,
                            .size = size,
                            .host = reservation->alias + (address - reservation->range.start),
                            .kind = REGION_MAPPED,
                            .access = CU_MEM_ACCESS_FLAGS_PROT_NONE,
                            .owner = allocation,
                            .device = allocation->device};
    if (mremap(allocation->pages, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, region.host) ==
            MAP_FAILED ||
        !address_map_insert(&region)) {
        refuse(CUDA_ERROR_OUT_OF_MEMORY, "the host cannot map device memory: %s", strerror(errno));
        clear_alias(&region);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    allocation->references++;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    CUresult result = flags ? CUDA_ERROR_INVALID_VALUE : driver_ready();
    if (result)
        return result;
    driver_lock();
    return driver_unlock(map(address, size, offset, handle));
}

static CUresult check_whole_mappings(uint64_t address, uint64_t size)
{
    CUresult result = size ? driver_ready() : CUDA_ERROR_INVALID_VALUE;
    for (uint64_t done = 0; done < size && !result;) {
        const struct region *region = address_map_find(address + done, 1);
        if (!region || region->kind != REGION_MAPPED || region->address != address + done ||
            region->size > size - done)
            return refuse(CUDA_ERROR_INVALID_VALUE,
                          "the range at 0x%" PRIx64 " is not made of whole mappings", address);
        done += region->size;
    }
    return result;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    driver_lock();
    CUresult result = check_whole_mappings(address, size);
    const struct region *next;
    for (uint64_t at = address, end = address + size;
         !result && at < end && (next = address_map_find(at, 1)) && next->kind == REGION_MAPPED;) {
        at = next->address + next->size;
        free_pages_early(next->owner);
    }
    /* Other threads may have had the lock. */
    if (!result)
        result = check_whole_mappings(address, size);
    for (uint64_t done = 0; done < size && !result;) {
        struct region region = *address_map_find(address + done, 1);
        address_map_remove(region.address);
        clear_alias(&region);
        release_allocation(region.owner);
        done += region.size;
    }
    return driver_unlock(result);
}

static CUresult check_access(uint64_t address, uint64_t size, const CUmemAccessDesc *access)
{
    if (access->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE &&
        access->flags != CU_MEM_ACCESS_FLAGS_PROT_READ &&
        access->flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
        return CUDA_ERROR_INVALID_VALUE;
    struct device *device = NULL;
    CUresult result = check_location(&access->location, &device);
    for (uint64_t done = 0; done < size && !result;) {
        const struct region *region = address_map_find(address + done, 1);
        if (region->device != device)
            return refuse(CUDA_ERROR_INVALID_DEVICE,
                          "0x%" PRIx64 " is another device's memory, and there is no peer access",
                          region->address);
        done += region->size;
    }
    return result;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access,
                        size_t count)
{
    if (!access || !count)
        return CUDA_ERROR_INVALID_VALUE;
    driver_lock();
    CUresult result = check_whole_mappings(address, size);
    for (size_t i = 0; i < count && !result; i++)
        result = check_access(address, size, &access[i]);
    if (!result)
        address_map_protect(address, size, access[count - 1].flags);
    return driver_unlock(result);
}
