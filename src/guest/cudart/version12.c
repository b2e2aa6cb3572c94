/* The functions whose names or signatures differ between the runtimes, as CUDA 12 has them. */
#include "guest/cudart/entry.h"
#include "guest/cudart/properties.h"

cudaError_t query_cudaGetDeviceProperties_v2(struct cudaDeviceProp *properties, int device)
{
    return properties_get(properties, device);
}

/* For programs that use dlsym. Their struct may be CUDA 11's, which ends sooner. */
cudaError_t query_cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    struct cudaDeviceProp all;
    cudaError_t status = properties ? properties_get(&all, device) : cudaErrorInvalidValue;
    if (status == cudaSuccess)
        memcpy(properties, &all, offsetof(struct cudaDeviceProp, hostRegisterSupported));
    return status;
}

static CUmemLocation location_of(int device)
{
    return (CUmemLocation){device == cudaCpuDeviceId ? CU_MEM_LOCATION_TYPE_HOST
                                                     : CU_MEM_LOCATION_TYPE_DEVICE,
                           device};
}

cudaError_t api_cudaStreamGetCaptureInfo_v2(cudaStream_t stream,
                                            enum cudaStreamCaptureStatus *state,
                                            unsigned long long *id, cudaGraph_t *graph,
                                            const cudaGraphNode_t **nodes, size_t *count)
{
    return from_driver(cuStreamGetCaptureInfo(stream, (CUstreamCaptureStatus *)state,
                                              (cuuint64_t *)id, graph, nodes, NULL, count));
}

cudaError_t api_cudaMemPrefetchAsync(const void *pointer, size_t size, int device,
                                     cudaStream_t stream)
{
    return from_driver(
        cuMemPrefetchAsync((uintptr_t)pointer, size, location_of(device), 0, stream));
}

cudaError_t api_cudaMemAdvise(const void *pointer, size_t size, enum cudaMemoryAdvise advice,
                              int device)
{
    return from_driver(
        cuMemAdvise((uintptr_t)pointer, size, (CUmem_advise)advice, location_of(device)));
}

cudaError_t api_cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                         const cudaGraphNode_t *to, size_t count)
{
    return from_driver(cuGraphAddDependencies(graph, from, to, NULL, count));
}

cudaError_t query_cudaEventElapsedTime_v2(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    return from_driver(cuEventElapsedTime(milliseconds, start, end));
}

cudaError_t api_cudaThreadSynchronize(void)
{
    return from_driver(cuCtxSynchronize());
}

cudaError_t api_cudaStreamGetCaptureInfo_v3(cudaStream_t stream,
                                            enum cudaStreamCaptureStatus *state,
                                            unsigned long long *id, cudaGraph_t *graph,
                                            const cudaGraphNode_t **nodes,
                                            const cudaGraphEdgeData **edges, size_t *count)
{
    return from_driver(cuStreamGetCaptureInfo(stream, (CUstreamCaptureStatus *)state,
                                              (cuuint64_t *)id, graph, nodes,
                                              (const CUgraphEdgeData **)edges, count));
}

cudaError_t api_cudaMemPrefetchAsync_v2(const void *pointer, size_t size,
                                        struct cudaMemLocation location, unsigned flags,
                                        cudaStream_t stream)
{
    return from_driver(
        cuMemPrefetchAsync((uintptr_t)pointer, size, driver_location(location), flags, stream));
}

cudaError_t api_cudaMemAdvise_v2(const void *pointer, size_t size, enum cudaMemoryAdvise advice,
                                 struct cudaMemLocation location)
{
    return from_driver(
        cuMemAdvise((uintptr_t)pointer, size, (CUmem_advise)advice, driver_location(location)));
}

cudaError_t api_cudaGraphAddDependencies_v2(cudaGraph_t graph, const cudaGraphNode_t *from,
                                            const cudaGraphNode_t *to,
                                            const cudaGraphEdgeData *edges, size_t count)
{
    return from_driver(
        cuGraphAddDependencies(graph, from, to, (const CUgraphEdgeData *)edges, count));
}
