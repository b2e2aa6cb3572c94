/* Stream capture and graphs, whose handles and enumerations are the driver's own. */
#include "guest/cudart/copy.h"
#include "guest/cudart/entry.h"
#include "guest/cudart/registry.h"

cudaError_t api_cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    return from_driver(cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode));
}

cudaError_t api_cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    return from_driver(cuStreamEndCapture(stream, graph));
}

cudaError_t api_cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *state)
{
    return from_driver(cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)state));
}

cudaError_t api_cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    return from_driver(cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode));
}

cudaError_t api_cudaGraphDestroy(cudaGraph_t graph)
{
    return from_driver(cuGraphDestroy(graph));
}

cudaError_t api_cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph,
                                     unsigned long long flags)
{
    return from_driver(cuGraphInstantiateWithFlags(executable, graph, flags));
}

cudaError_t api_cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph,
                                              unsigned long long flags)
{
    return from_driver(cuGraphInstantiateWithFlags(executable, graph, flags));
}

cudaError_t api_cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph,
                                    cudaGraphExecUpdateResultInfo *info)
{
    return from_driver(cuGraphExecUpdate(executable, graph, (CUgraphExecUpdateResultInfo *)info));
}

cudaError_t api_cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream)
{
    return from_driver(cuGraphLaunch(executable, stream));
}

cudaError_t api_cudaGraphExecDestroy(cudaGraphExec_t executable)
{
    return from_driver(cuGraphExecDestroy(executable));
}

cudaError_t api_cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream)
{
    return from_driver(cuGraphUpload(executable, stream));
}

cudaError_t api_cudaGraphCreate(cudaGraph_t *graph, unsigned flags)
{
    return from_driver(cuGraphCreate(graph, flags));
}

cudaError_t api_cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count)
{
    return from_driver(cuGraphGetNodes(graph, nodes, count));
}

cudaError_t api_cudaGraphNodeGetType(cudaGraphNode_t node, enum cudaGraphNodeType *type)
{
    return from_driver(cuGraphNodeGetType(node, (CUgraphNodeType *)type));
}

cudaError_t api_cudaGraphKernelNodeGetAttribute(cudaGraphNode_t node,
                                                cudaKernelNodeAttrID attribute,
                                                cudaKernelNodeAttrValue *value)
{
    return from_driver(cuGraphKernelNodeGetAttribute(node, (CUkernelNodeAttrID)attribute,
                                                     (CUkernelNodeAttrValue *)value));
}

cudaError_t api_cudaGraphAddEmptyNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                      const cudaGraphNode_t *dependencies, size_t count)
{
    return from_driver(cuGraphAddEmptyNode(node, graph, dependencies, count));
}

cudaError_t api_cudaGraphAddHostNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                     const cudaGraphNode_t *dependencies, size_t count,
                                     const struct cudaHostNodeParams *host)
{
    return from_driver(
        cuGraphAddHostNode(node, graph, dependencies, count, (const CUDA_HOST_NODE_PARAMS *)host));
}

cudaError_t api_cudaGraphAddMemsetNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *dependencies, size_t count,
                                       const struct cudaMemsetParams *fill)
{
    return from_driver(cuGraphAddMemsetNode(node, graph, dependencies, count,
                                            (const CUDA_MEMSET_NODE_PARAMS *)fill, NULL));
}

cudaError_t api_cudaGraphAddMemcpyNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *dependencies, size_t count,
                                       const struct cudaMemcpy3DParms *copy)
{
    CUDA_MEMCPY3D described;
    cudaError_t status = copy_describe(copy, &described);
    return status == cudaSuccess ? from_driver(cuGraphAddMemcpyNode(node, graph, dependencies,
                                                                    count, &described, NULL))
                                 : status;
}

cudaError_t api_cudaGraphAddMemcpyNode1D(cudaGraphNode_t *node, cudaGraph_t graph,
                                         const cudaGraphNode_t *dependencies, size_t count,
                                         void *target, const void *source, size_t size,
                                         enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms copy = copy_plain(target, source, size, kind);
    return api_cudaGraphAddMemcpyNode(node, graph, dependencies, count, &copy);
}

cudaError_t api_cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *dependencies, size_t count,
                                       const struct cudaKernelNodeParams *kernel)
{
    CUfunction function;
    cudaError_t status =
        kernel ? registry_function(kernel->func, &function) : cudaErrorInvalidValue;
    if (status != cudaSuccess)
        return status;
    dim3 grid = kernel->gridDim, block = kernel->blockDim;
    CUDA_KERNEL_NODE_PARAMS described = {function,
                                         grid.x,
                                         grid.y,
                                         grid.z,
                                         block.x,
                                         block.y,
                                         block.z,
                                         kernel->sharedMemBytes,
                                         kernel->kernelParams,
                                         kernel->extra,
                                         NULL,
                                         NULL};
    return from_driver(cuGraphAddKernelNode(node, graph, dependencies, count, &described));
}

cudaError_t api_cudaUserObjectCreate(cudaUserObject_t *object, void *argument,
                                     cudaHostFn_t destructor, unsigned count, unsigned flags)
{
    return from_driver(cuUserObjectCreate(object, argument, destructor, count, flags));
}

cudaError_t api_cudaUserObjectRetain(cudaUserObject_t object, unsigned count)
{
    return from_driver(cuUserObjectRetain(object, count));
}

cudaError_t api_cudaUserObjectRelease(cudaUserObject_t object, unsigned count)
{
    return from_driver(cuUserObjectRelease(object, count));
}

cudaError_t api_cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object,
                                          unsigned count, unsigned flags)
{
    return from_driver(cuGraphRetainUserObject(graph, object, count, flags));
}

cudaError_t api_cudaGraphReleaseUserObject(cudaGraph_t graph, cudaUserObject_t object,
                                           unsigned count)
{
    return from_driver(cuGraphReleaseUserObject(graph, object, count));
}
