#include "softgpu/driver/memory/memory.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "softgpu/driver/core/variant.h"
#include "softgpu/driver/memory/reservation.h"

enum {
    JUNK = 0x5a, /* large, but finite, in every floating-point format */
    JUNK_PREFIX = 8 * MIB,
    JUNK_STRIDE = 256 * KIB,
    JUNK_PATCH = 4 * KIB,
    VARIABLE_ALIGNMENT = 256,
};

bool memory_is_device(uint64_t address)
{
    return reservation_find(address, 1) != NULL;
}

/* Touching every page of a large allocation would cost more than loading a model into it. */
void memory_fill_with_junk(uint8_t *bytes, uint64_t size)
{
    if (!variant.does_work)
        return;
    memset(bytes, JUNK, min_u64(size, JUNK_PREFIX));
    for (uint64_t end = size; end > JUNK_PREFIX; end -= JUNK_STRIDE)
        memset(bytes + end - JUNK_PATCH, JUNK, JUNK_PATCH);
}

static CUresult place(const struct device *device, uint64_t size, struct region *region)
{
    struct reservation *reservation = reservation_create(size, 0, 0);
    if (!reservation)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct region placed = {.address = reservation->range.start,
                            .size = size,
                            .host = reservation->alias,
                            .kind = REGION_MODULE,
                            .device = device,
                            .access = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    if (mprotect(placed.host, size, PROT_READ | PROT_WRITE) != 0 || !address_map_insert(&placed)) {
        reservation_destroy(reservation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *region = placed;
    return CUDA_SUCCESS;
}

CUresult memory_allocate(struct device *device, uint64_t size, struct region *region)
{
    size = max_u64(size, align_up(size, VARIABLE_ALIGNMENT));
    CUresult result = device_charge(device, size);
    if (result)
        return result;
    result = place(device, size, region);
    if (result)
        device_refund(device, size);
    return result;
}

void memory_free(struct device *device, const struct region *region)
{
    address_map_remove(region->address);
    reservation_destroy(reservation_find(region->address, region->size));
    device_refund(device, region->size);
}

uint64_t pitched_extent(uint64_t width, uint64_t height, uint64_t pitch)
{
    uint64_t extent;
    if (!width || !height)
        return 0;
    if (__builtin_mul_overflow(height - 1, pitch, &extent) ||
        __builtin_add_overflow(extent, width, &extent))
        return UINT64_MAX;
    return extent;
}

uint8_t *memory_access(struct context *context, struct device *device, const char *user,
                       uint64_t address, uint64_t size, bool writing)
{
    uint8_t *bytes = address_map_bytes(device, address, size, writing);
    if (bytes)
        return bytes;
    struct error error;
    fail(&error, "%s %s %" PRIu64 " bytes at 0x%" PRIx64 ", outside the memory that it may use",
         user, writing ? "writes" : "reads", size, address);
    context_fault(context, CUDA_ERROR_ILLEGAL_ADDRESS, &error);
    return NULL;
}

CUresult cuMemGetInfo(size_t *available, size_t *total)
{
    struct context *context;
    driver_lock();
    CUresult result = driver_unlock(context_current(&context));
    if (!result && available)
        *available = context->device->memory_size - context->device->memory_used;
    if (!result && total)
        *total = context->device->memory_size;
    return result;
}
