/* The guest's own address reservations and mappings, inside the window. They outlive contexts. */
#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/core/handles.h"
#include "host/worker/cuda/memory/clearing.h"
#include "host/worker/cuda/memory/window.h"
#include "host/worker/driver/device.h"

#define RESERVATION_ALIGNMENT (2 * MIB)

struct physical {
    struct object object;
    CUmemGenericAllocationHandle driver;
    struct charge charge;
    uint64_t references; /* its handle and its mappings, any of which keeps the memory */
};

struct mapping {
    struct range range;
    struct physical *physical;
};

static struct range_map mappings;

CUresult handle_address_reserve(struct call *call, const struct address_reserve_request *request,
                                struct address_reserve_reply *reply)
{
    (void)call;
    if (!request->size || request->alignment & (request->alignment - 1))
        return CUDA_ERROR_INVALID_VALUE;
    struct area *area = malloc(sizeof *area);
    if (!area)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *area = (struct area){.range.size = request->size, .kind = AREA_RESERVATION};
    if (!window_place(area, max_u64(request->alignment, RESERVATION_ALIGNMENT), request->hint)) {
        free(area);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    reply->address = area->range.start;
    return CUDA_SUCCESS;
}

CUresult handle_address_free(struct call *call, const struct address_free_request *request)
{
    (void)call;
    struct area *area = window_find(request->address, request->size, AREA_RESERVATION);
    if (!area || area->range.size != request->size ||
        range_map_overlap(&mappings, request->address, request->size))
        return CUDA_ERROR_INVALID_VALUE;
    window_remove(area);
    free(area);
    return CUDA_SUCCESS;
}

static void let_go(struct physical *physical)
{
    if (--physical->references)
        return;
    charge_force(&physical->charge, 0);
    free(physical);
}

static void destroy_physical(struct object *object)
{
    struct physical *physical = (struct physical *)object;
    /* What the driver will not release stays in the ledger until we end. */
    if (backend.cuMemRelease(physical->driver) != CUDA_SUCCESS)
        physical->charge.size = 0;
    let_go(physical);
}

CUresult handle_physical_create(struct call *call, const struct physical_create_request *request)
{
    CUdevice device;
    CUresult status = device_get(request->device, &device);
    if (status != CUDA_SUCCESS)
        return status;
    struct physical *physical = malloc(sizeof *physical);
    if (!physical)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *physical = (struct physical){.charge = {CHARGE_CREATED, device, 0}, .references = 1};
    overhead_refresh(device);
    status = charge_set(call, &physical->charge, request->size);
    if (status == CUDA_SUCCESS)
        status = create_cleared_memory(call, device, request->size, &physical->driver);
    if (status != CUDA_SUCCESS) {
        let_go(physical);
        return status;
    }
    handle_bind(&physical->object,
                (struct object){HANDLE_PHYSICAL, request->physical, NULL, destroy_physical});
    return CUDA_SUCCESS;
}

CUresult handle_physical_release(struct call *call, const struct physical_release_request *request)
{
    (void)call;
    handle_destroy(request->physical);
    return CUDA_SUCCESS;
}

/* Programs grow a reservation by making another right behind it, and map across both. */
static bool is_reserved(uint64_t address, uint64_t size)
{
    if (!size || !window_contains(address, size))
        return false;
    for (uint64_t next = address; next < address + size;) {
        const struct area *area = window_find(next, 1, AREA_RESERVATION);
        if (!area)
            return false;
        next = area->range.start + area->range.size;
    }
    return true;
}

CUresult handle_address_map(struct call *call, const struct address_map_request *request)
{
    (void)call;
    if (!is_reserved(request->address, request->size) ||
        range_map_overlap(&mappings, request->address, request->size))
        return CUDA_ERROR_INVALID_VALUE;
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct physical *physical = handle_get(request->physical);
    CUresult status =
        backend.cuMemMap(request->address, request->size, request->offset, physical->driver, 0);
    if (status != CUDA_SUCCESS) {
        free(mapping);
        return status;
    }
    *mapping = (struct mapping){{.start = request->address, .size = request->size}, physical};
    physical->references++;
    range_map_insert(&mappings, &mapping->range);
    return CUDA_SUCCESS;
}

/* A driver that unmapped part of one would keep memory that is no longer charged. */
static bool splits_mapping(uint64_t address)
{
    const struct range *range = range_map_overlap(&mappings, address, 1);
    return range && range->start != address;
}

CUresult handle_address_unmap(struct call *call, const struct address_unmap_request *request)
{
    (void)call;
    if (!is_reserved(request->address, request->size) || splits_mapping(request->address) ||
        splits_mapping(request->address + request->size))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult status = backend.cuMemUnmap(request->address, request->size);
    if (status != CUDA_SUCCESS)
        return status;
    for (struct range *range;
         (range = range_map_overlap(&mappings, request->address, request->size));) {
        range_map_remove(&mappings, range);
        let_go(((struct mapping *)range)->physical);
        free(range);
    }
    return CUDA_SUCCESS;
}

CUresult handle_address_set_access(struct call *call,
                                   const struct address_set_access_request *request)
{
    (void)call;
    if (!is_reserved(request->address, request->size))
        return CUDA_ERROR_INVALID_VALUE;
    CUdevice device;
    CUresult status = device_get(request->device, &device);
    if (status != CUDA_SUCCESS)
        return status;
    CUmemAccessDesc access = {device_memory_kind(device).location, request->access};
    return backend.cuMemSetAccess(request->address, request->size, &access, 1);
}
