/* Address reservations and mappings, which need no context. */
#include <stdlib.h>

#include "generated/remote.h"
#include "guest/core/holds.h"
#include "guest/core/report.h"
#include "guest/cuda/contexts/device.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory/device_mappings.h"
#include "guest/cuda/memory/memory.h"
#include "guest/cuda/pools/pool.h"

struct physical {
    struct object object;
    CUdevice device;
};

static CUresult find_location(const CUmemLocation *location, const struct device_info **device)
{
    if (!location_is_known(location))
        return CUDA_ERROR_INVALID_VALUE;
    if (location->type != CU_MEM_LOCATION_TYPE_DEVICE) {
        report_unsupported("virtual memory that lies on the host");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    *device = device_find(location->id);
    return *device ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static CUresult find_kind(const CUmemAllocationProp *kind, const struct device_info **device)
{
    return kind && kind->type == CU_MEM_ALLOCATION_TYPE_PINNED
               ? find_location(&kind->location, device)
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult query_cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *kind,
                                             CUmemAllocationGranularity_flags option)
{
    if (!granularity || !kind || (unsigned)option > CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)
        return CUDA_ERROR_INVALID_VALUE;
    /* NVIDIA's driver answers for any kind, even one that it could not create. */
    const struct device_info *device = device_find(kind->location.id);
    *granularity = (device ? device : device_find(0))->granularity;
    return CUDA_SUCCESS;
}

CUresult api_cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment,
                                 CUdeviceptr hint, unsigned long long flags)
{
    if (!address || flags || hint % CHANNEL_PAGE ||
        size % max_u64(device_find(0)->granularity, CHANNEL_PAGE))
        return CUDA_ERROR_INVALID_VALUE;
    struct address_reserve_reply reply;
    CUresult status =
        remote_address_reserve(&(struct address_reserve_request){size, alignment, hint}, &reply);
    if (status != CUDA_SUCCESS)
        return status;
    device_addresses_await(reply.address, size);
    status = memory_add_span((struct memory_span){.range = {.start = reply.address, .size = size},
                                                  .kind = SPAN_RESERVATION});
    if (status == CUDA_SUCCESS)
        *address = reply.address;
    else
        remote_address_free(&(struct address_free_request){reply.address, size});
    return status;
}

CUresult api_cuMemAddressFree(CUdeviceptr address, size_t size)
{
    struct claim claim;
    device_addresses_claim(&claim, address, max_u64(size, 1));
    struct memory_span *span = memory_span_at(address, SPAN_RESERVATION);
    CUresult status = span ? remote_address_free(&(struct address_free_request){address, size})
                           : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        memory_remove_span(span);
    claim_end(&claim);
    return status;
}

CUresult api_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                         const CUmemAllocationProp *kind, unsigned long long flags)
{
    const struct device_info *device;
    CUresult status = handle && !flags ? find_kind(kind, &device) : CUDA_ERROR_INVALID_VALUE;
    if (status != CUDA_SUCCESS)
        return status;
    /*
     * Allocators ask for a fabric's handles to learn whether there is one, and then for file
     * descriptors in case they should ever export. So only exporting is worth a message.
     */
    if (kind->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return CUDA_ERROR_NOT_SUPPORTED;
    struct physical *physical = object_create(HANDLE_PHYSICAL, sizeof *physical, NULL);
    if (!physical)
        return CUDA_ERROR_OUT_OF_MEMORY;
    physical->device = kind->location.id;
    struct physical_create_request request = {physical->object.id, device->host_ordinal, size};
    bool has_offered = pools_offer_memory();
    status = remote_physical_create(&request);
    if (pools_give_way(status, has_offered))
        status = remote_physical_create(&request);
    *handle = (uintptr_t)object_keep_if(&physical->object, status);
    return status;
}

CUresult api_cuMemRelease(CUmemGenericAllocationHandle handle)
{
    struct object *physical = object_find((void *)handle, HANDLE_PHYSICAL);
    if (!physical)
        return CUDA_ERROR_INVALID_VALUE;
    object_withdraw(physical);
    CUresult status = remote_physical_release(&(struct physical_release_request){physical->id});
    object_destroy(physical);
    return status;
}

static CUresult map(const struct physical *physical, uint64_t address, uint64_t size,
                    uint64_t offset)
{
    struct device_mapping *mapping = malloc(sizeof *mapping);
    CUresult status = mapping ? remote_address_map(&(struct address_map_request){
                                    physical->object.id, address, size, offset})
                              : CUDA_ERROR_OUT_OF_MEMORY;
    if (status != CUDA_SUCCESS) {
        free(mapping);
        return status;
    }
    *mapping = (struct device_mapping){.range = {.start = address, .size = size},
                                       .device = physical->device,
                                       .physical_id = (uintptr_t)physical->object.handle};
    device_mappings_add(mapping);
    return CUDA_SUCCESS;
}

CUresult api_cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                      CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct physical *physical = object_find((void *)handle, HANDLE_PHYSICAL);
    if (!physical || flags)
        return CUDA_ERROR_INVALID_VALUE;
    struct claim claim;
    object_hold(&physical->object);
    device_addresses_claim(&claim, address, size);
    CUresult status = map(physical, address, size, offset);
    claim_end(&claim);
    object_let_go(&physical->object);
    return status;
}

CUresult api_cuMemUnmap(CUdeviceptr address, size_t size)
{
    /* An upload that the program has synchronised may in truth still be on its way. */
    CUresult status = contexts_drain_all();
    struct claim claim;
    device_addresses_claim(&claim, address, size);
    if (status == CUDA_SUCCESS)
        status = remote_address_unmap(&(struct address_unmap_request){address, size});
    if (status == CUDA_SUCCESS)
        device_mappings_remove(address, size);
    claim_end(&claim);
    return status;
}

CUresult api_cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *accesses,
                            size_t count)
{
    CUresult status = accesses && count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count && status == CUDA_SUCCESS; i++) {
        const struct device_info *device;
        status = find_location(&accesses[i].location, &device);
        if (status == CUDA_ERROR_INVALID_DEVICE)
            return CUDA_ERROR_INVALID_VALUE;
        if (status == CUDA_SUCCESS && accesses[i].flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
            status = contexts_drain_all();
        struct claim claim;
        device_addresses_claim(&claim, address, size);
        if (status == CUDA_SUCCESS)
            status = remote_address_set_access(&(struct address_set_access_request){
                address, size, device->host_ordinal, accesses[i].flags});
        if (status == CUDA_SUCCESS)
            device_mappings_set_access(address, size, &accesses[i]);
        claim_end(&claim);
    }
    return status;
}
