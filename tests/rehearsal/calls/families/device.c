/* Questions about devices, versions, errors and entry points. */
#include "base/hash.h"
#include "objects.h"

/* Each announces calls that the tables do not have. */
static const CUdevice_attribute further_features[] = {
    CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST,
    CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
    CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH,
    CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH,
    CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES,
    CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_GENERIC_COMPRESSION_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HOST_ALLOC_DMA_BUF_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS,
    CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR,
    CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK,
};

static int attribute(void)
{
    int drawn = between(1, CU_DEVICE_ATTRIBUTE_MAX - 1, BAD(0, -1, 1000));
    for (size_t i = 0; i < COUNT_OF(further_features); i++)
        if (drawn == (int)further_features[i])
            topic("attributes-of-further-features");
    return drawn;
}

static const char *bus_id(void)
{
    if (wrong(3))
        return text(TEXTS("00ff:fe:1d.0", "nonsense", ""), TEXTS(""));
    char *id = scratch(16);
    MUST(cuDeviceGetPCIBusId(id, 16, 0));
    bool is_short = one_in(2);
    say(is_short ? "short-id" : "id");
    return is_short ? id + strlen("0000:") : id;
}

static int error_code(void)
{
    return value(GOOD(0, 1, 2, 100, 101, 400, 700, 900), BAD(-1, 12345));
}

static const char *entry_name(void)
{
    return never_null(text(TEXTS("cuInit", "cuMemAlloc", "cuLaunchKernel", "cuMemAllocAsync"),
                           TEXTS("cuMemAlloc_v2", "cuNothing", "")));
}

static void show_presence(void *room)
{
    say(*(void **)room ? "found" : "NULL");
}

static void **out_entry(void)
{
    return never_null(output_for(show_presence, sizeof(void *)));
}

static int version(void)
{
    return value(GOOD(11000, 11030, 12000, 13000), BAD(0, 1000, 99000));
}

static void show_model_text(void *room)
{
    say("~%x", (unsigned)hash_bytes(room, strnlen(room, 64)));
}

static int name_length(void)
{
    int length = value(GOOD(64, 5), BAD(0, -1));
    if (length <= 0)
        undefined();
    return length;
}

static int say_text(const char *result)
{
    say("\"%s\"", result);
    return 0;
}

#define TEXT_LENGTH value(GOOD(64), BAD(0, -1, 5))
#define OUT_TEXT ((char *)output_for(show_model_text, 64))

CALL(RARE, cuInit, flags(0));
CALL(RARE, cuDriverGetVersion, OUT_BY_MODEL(int));
CALL(RARE, cudaDriverGetVersion, OUT_BY_MODEL(int));
CALL(RARE, cudaRuntimeGetVersion, OUT(int));

CALL(RARE, cuDeviceGetCount, OUT(int));
CALL(RARE, cudaGetDeviceCount, OUT(int));
CALL(RARE, cuDeviceGet, OUT(CUdevice), device());
CALL(RARE, cudaGetDevice, OUT(int));
CALL(RARE, cuDeviceGetName, OUT_TEXT, name_length(), device());
CALL(RARE, cuDeviceGetUuid, OUT_HIDDEN(CUuuid), device());
CALL(RARE, cuDeviceTotalMem, OUT_BY_MODEL(size_t), device());
CALL(RARE, cuDeviceComputeCapability, OUT_BY_MODEL(int), OUT_BY_MODEL(int), device());
CALL(RARE, cuDeviceGetProperties, OUT_BY_MODEL(CUdevprop), device());
CALL(RARE, cudaGetDeviceProperties, OUT_HIDDEN(struct cudaDeviceProp), device());
CALL(OFTEN, cuDeviceGetAttribute, OUT_BY_MODEL(int), attribute(), device());
CALL(USUAL, cudaDeviceGetAttribute, OUT_BY_MODEL(int), attribute(), device());
CALL(RARE, cuDeviceGetExecAffinitySupport, OUT(int), value(GOOD(0), BAD(1, -1)), device());

CALL(RARE, cuDeviceGetPCIBusId, OUT_TEXT, TEXT_LENGTH, device());
CALL(RARE, cudaDeviceGetPCIBusId, OUT_TEXT, TEXT_LENGTH, device());
CALL(RARE, cuDeviceGetByPCIBusId, OUT(CUdevice), bus_id());
CALL(RARE, cudaDeviceGetByPCIBusId, OUT(int), bus_id());

CALL(RARE, cuDeviceCanAccessPeer, OUT(int), device(), device());
CALL(RARE, cudaDeviceCanAccessPeer, OUT(int), device(), device());
CALL(RARE, cuDeviceGetP2PAttribute, OUT(int), between(1, 4, NEVER_BAD), device(), device());
CALL(RARE, cudaDeviceGetP2PAttribute, OUT(int), between(1, 4, NEVER_BAD), device(), device());
CALL(RARE, cudaDeviceEnablePeerAccess, device(), flags(0));
CALL(RARE, cudaDeviceDisablePeerAccess, device());

CALL(RARE, cuGetErrorName, error_code(), out_text());
CALL(RARE, cuGetErrorString, error_code(), out_text());
ROW(__COUNTER__, RARE, cudaGetErrorName, step_expect(1); DRAW(code, error_code());
    if (step_begin()) step_end(say_text(cudaGetErrorName(code))));
ROW(__COUNTER__, RARE, cudaGetErrorString, step_expect(1); DRAW(code, error_code());
    if (step_begin()) step_end(say_text(cudaGetErrorString(code))));
BARE_CALL(RARE, cudaGetLastError);
BARE_CALL(RARE, cudaPeekAtLastError);

CALL(USUAL, cuGetProcAddress, entry_name(), out_entry(), version(), between(0, 2, BAD(3, 4)),
     OUT(CUdriverProcAddressQueryResult));
CALL(RARE, cudaGetDriverEntryPoint, entry_name(), out_entry(), between(0, 2, BAD(3, 4)),
     OUT(enum cudaDriverEntryPointQueryResult));
CALL(USUAL, cudaGetDriverEntryPointByVersion, entry_name(), out_entry(), version(),
     between(0, 2, BAD(3, 4)), OUT(enum cudaDriverEntryPointQueryResult));
