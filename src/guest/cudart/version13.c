/* The functions whose names or signatures differ between the runtimes, as CUDA 13 has them. */
#include "guest/cudart/entry.h"
#include "guest/cudart/properties.h"

cudaError_t query_cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    return properties_get(properties, device);
}

cudaError_t api_cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *state,
                                         unsigned long long *id, cudaGraph_t *graph,
                                         const cudaGraphNode_t **nodes,
                                         const cudaGraphEdgeData **edges, size_t *count)
{
    return from_driver(cuStreamGetCaptureInfo(stream, (CUstreamCaptureStatus *)state,
                                              (cuuint64_t *)id, graph, nodes,
                                              (const CUgraphEdgeData **)edges, count));
}

cudaError_t api_cudaMemPrefetchAsync(const void *pointer, size_t size,
                                     struct cudaMemLocation location, unsigned flags,
                                     cudaStream_t stream)
{
    return from_driver(
        cuMemPrefetchAsync((uintptr_t)pointer, size, driver_location(location), flags, stream));
}

cudaError_t api_cudaMemAdvise(const void *pointer, size_t size, enum cudaMemoryAdvise advice,
                              struct cudaMemLocation location)
{
    return from_driver(
        cuMemAdvise((uintptr_t)pointer, size, (CUmem_advise)advice, driver_location(location)));
}

cudaError_t api_cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                         const cudaGraphNode_t *to, const cudaGraphEdgeData *edges,
                                         size_t count)
{
    return from_driver(
        cuGraphAddDependencies(graph, from, to, (const CUgraphEdgeData *)edges, count));
}
