/* What a pointer is, and advice about managed memory. */
#include "guest/cuda/memory/pointer.h"

#include "guest/core/capture.h"
#include "guest/cuda/contexts/device.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory/memory.h"
#include "guest/cuda/pinned/pin_table.h"
#include "guest/cuda/registered/registered.h"

static bool describe(uint64_t address, struct pointer_facts *facts)
{
    *facts = (struct pointer_facts){0};
    if (!memory_describe(address, facts) && !pinned_describe(address, facts))
        return false;
    if (memory_is_foreign_variable(address, context_top()))
        facts->on_device = 0;
    return true;
}

static uint64_t buffer_id(const struct pointer_facts *facts)
{
    static uint64_t latest;
    if (facts->traits && !facts->traits->id)
        facts->traits->id = ++latest;
    return facts->traits ? facts->traits->id : 0;
}

static bool always_synchronizes(const struct pointer_facts *facts)
{
    return facts->traits && facts->traits->always_synchronizes;
}

bool pointer_always_synchronizes(uint64_t address, const struct context *context)
{
    struct pointer_facts facts;
    return context->flags & CU_CTX_SYNC_MEMOPS ||
           (describe(address, &facts) && always_synchronizes(&facts));
}

static unsigned access_flags(const struct pointer_facts *facts)
{
    if (!facts->type || (facts->mapping && !facts->on_device))
        return CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE;
    return facts->is_read_only ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ
                               : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE;
}

/* The program's own mapping, or else the allocation. */
static struct range mapped_range(const struct pointer_facts *facts)
{
    if (facts->mapping)
        return *facts->mapping;
    return facts->type ? (struct range){.start = facts->start, .size = facts->size}
                       : (struct range){0};
}

static CUresult put(void *output, uint64_t value, size_t size)
{
    memcpy(output, &value, size);
    return CUDA_SUCCESS;
}

static CUresult read_attribute(const struct pointer_facts *facts, CUpointer_attribute attribute,
                               void *output)
{
    const struct context *context = facts->context;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return put(output, context ? (uintptr_t)context->object.handle : 0, sizeof(void *));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return put(output, facts->type, sizeof(unsigned));
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return put(output, facts->on_device, sizeof(CUdeviceptr));
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return put(output, facts->on_host, sizeof(void *));
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return put(output, facts->is_managed, sizeof(unsigned));
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return put(output, facts->type ? facts->device : CU_DEVICE_INVALID, sizeof(int));
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return put(output, facts->start, facts->size ? sizeof(CUdeviceptr) : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return put(output, facts->size, facts->size ? sizeof(size_t) : 0);
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return put(output, facts->type != 0, sizeof(unsigned));
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return put(output, (uintptr_t)facts->pool, sizeof(CUmemoryPool));
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return put(output, always_synchronizes(facts), sizeof(unsigned));
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return put(output, buffer_id(facts), sizeof(unsigned long long));
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
        return put(output, facts->mapping ? facts->physical_id : buffer_id(facts),
                   sizeof(unsigned long long));
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return put(output, mapped_range(facts).start, sizeof(CUdeviceptr));
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return put(output, mapped_range(facts).size, sizeof(size_t));
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return put(output, access_flags(facts), sizeof(unsigned));
    /* No memory can be shared with another process or device, or be decompressed into. */
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        return put(output, 0, sizeof(unsigned long long));
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE:
        return put(output, 0, sizeof(unsigned));
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult api_cuPointerGetAttribute(void *output, CUpointer_attribute attribute, CUdeviceptr address)
{
    struct context *context;
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER && context_current(&context))
        return CUDA_ERROR_INVALID_CONTEXT;
    uint64_t on_device = address;
    if (output && attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER &&
        pinned_find_on_device(&on_device) != CUDA_SUCCESS)
        return CUDA_ERROR_INVALID_VALUE;
    struct pointer_facts facts;
    if (!output || !describe(address, &facts) ||
        (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER && !facts.on_host) ||
        (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER && !facts.on_device))
        return CUDA_ERROR_INVALID_VALUE;
    /* As NVIDIA's driver answers for a device that has no GPUDirect RDMA. */
    if (attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS && facts.type == CU_MEMORYTYPE_DEVICE)
        return CUDA_ERROR_INVALID_DEVICE;
    return read_attribute(&facts, attribute, output);
}

CUresult api_cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                                   CUdeviceptr address)
{
    CUresult status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    struct pointer_facts facts;
    if (!value || attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS || !describe(address, &facts))
        return CUDA_ERROR_INVALID_VALUE;
    if (facts.mapping)
        return CUDA_ERROR_NOT_SUPPORTED;
    facts.traits->always_synchronizes = *(const unsigned *)value;
    return CUDA_SUCCESS;
}

/* Unlike the single form, it takes memory that CUDA does not know for ordinary memory. */
CUresult api_cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **outputs,
                                    CUdeviceptr address)
{
    for (unsigned i = 0; attributes && i < count; i++)
        if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
            pinned_map_if_small(address);
    struct pointer_facts facts;
    if (!describe(address, &facts)) {
        const struct memory_span *reservation = memory_span_around(address);
        facts.start = reservation ? reservation->range.start : 0;
        facts.size = reservation ? reservation->range.size : 0;
        facts.on_host = address;
    }
    struct context *context;
    if (context_current(&context) != CUDA_SUCCESS)
        facts.on_device = 0;
    CUresult status = count && attributes && outputs ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < count && status == CUDA_SUCCESS; i++)
        status = outputs[i] ? read_attribute(&facts, attributes[i], outputs[i])
                            : CUDA_ERROR_INVALID_VALUE;
    return status;
}

CUresult api_cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *size, CUdeviceptr address)
{
    if (!start && !size)
        return CUDA_SUCCESS;
    struct context *context;
    CUresult status = context_current(&context);
    if (status != CUDA_SUCCESS)
        return status;
    struct pointer_facts facts;
    if (!describe(address, &facts) || (facts.type == CU_MEMORYTYPE_DEVICE && !facts.on_device))
        return CUDA_ERROR_NOT_FOUND;
    if (start)
        *start = mapped_range(&facts).start;
    if (size)
        *size = mapped_range(&facts).size;
    return CUDA_SUCCESS;
}

/* Managed memory stays on the host, where both sides reach it, so advice has nothing to move. */
static CUresult check_advice(CUdeviceptr address, size_t size, CUmemLocation location)
{
    struct pointer_facts facts;
    return size && location_is_known(&location) && describe(address, &facts) && facts.is_managed &&
                   range_within(address, size, facts.start, facts.size)
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

static bool is_missing_device(CUmemLocation location)
{
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE && !device_find(location.id);
}

static CUmemLocation location_of(CUdevice device)
{
    return (CUmemLocation){
        device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE, device};
}

static bool names_a_place(CUmem_advise advice)
{
    return advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION ||
           advice >= CU_MEM_ADVISE_SET_ACCESSED_BY;
}

CUresult api_cuMemAdvise_v2(CUdeviceptr address, size_t size, CUmem_advise advice,
                            CUmemLocation location)
{
    if (advice < CU_MEM_ADVISE_SET_READ_MOSTLY || advice > CU_MEM_ADVISE_UNSET_ACCESSED_BY)
        return CUDA_ERROR_INVALID_VALUE;
    if (names_a_place(advice) && is_missing_device(location))
        return CUDA_ERROR_INVALID_VALUE;
    struct context *context;
    CUresult status = context_current(&context);
    if (status == CUDA_SUCCESS)
        status = capture_check_unsafe_call();
    return status == CUDA_SUCCESS ? check_advice(address, size, location) : status;
}

CUresult api_cuMemAdvise(CUdeviceptr address, size_t size, CUmem_advise advice, CUdevice device)
{
    if (names_a_place(advice) && is_missing_device(location_of(device)))
        return CUDA_ERROR_INVALID_DEVICE;
    return api_cuMemAdvise_v2(address, size, advice, location_of(device));
}

CUresult api_cuMemPrefetchAsync_v2(CUdeviceptr address, size_t size, CUmemLocation location,
                                   unsigned flags, CUstream handle)
{
    struct stream *stream;
    CUresult status = flags ? CUDA_ERROR_INVALID_VALUE : stream_find_uncaptured(handle, &stream);
    if (status == CUDA_SUCCESS && is_missing_device(location))
        return CUDA_ERROR_INVALID_DEVICE;
    return status == CUDA_SUCCESS ? check_advice(address, size, location) : status;
}

CUresult api_cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice device, CUstream stream)
{
    return api_cuMemPrefetchAsync_v2(address, size, location_of(device), 0, stream);
}

CUresult api_cuStreamAttachMemAsync(CUstream handle, CUdeviceptr address, size_t size,
                                    unsigned flags)
{
    if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST &&
        flags != CU_MEM_ATTACH_SINGLE)
        return CUDA_ERROR_INVALID_VALUE;
    struct stream *stream;
    CUresult status = stream_find_uncaptured(handle, &stream);
    if (status == CUDA_SUCCESS)
        status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    struct pointer_facts facts;
    bool is_whole = describe(address, &facts) && facts.is_managed && address == facts.start &&
                    (!size || size == facts.size);
    return is_whole && !(flags == CU_MEM_ATTACH_SINGLE && stream_is_legacy(stream))
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}
