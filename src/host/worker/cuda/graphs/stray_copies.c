#include "host/worker/cuda/graphs/stray_copies.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "host/worker/driver/backend.h"

enum {
    LARGEST_CONSTANT = 16
};

/* Ten times the longest run that cuBLAS copies from a handle. */
static const uint8_t zeros[4 * KIB];

/* All that the worker captures for itself is pinned, or on the device. */
static bool is_workers(CUmemorytype type, const void *pointer)
{
    CUdeviceptr mapped;
    return type == CU_MEMORYTYPE_HOST &&
           backend.cuMemHostGetDevicePointer_v2(&mapped, (void *)pointer, 0) ==
               CUDA_ERROR_INVALID_VALUE;
}

/* This thread also made the captured calls. */
static bool may_be_on_stack(const void *pointer)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return true;
    void *stack;
    size_t size;
    pthread_attr_getstack(&attributes, &stack, &size);
    pthread_attr_destroy(&attributes);
    return range_within((uintptr_t)pointer, 1, (uintptr_t)stack, size);
}

/* A handle's zeros are still there, as destroying it would have made the capture fail. */
static bool is_constant(const CUDA_MEMCPY3D *copy)
{
    size_t size = copy->WidthInBytes;
    return size <= LARGEST_CONSTANT ||
           (size <= sizeof zeros &&
            !memcmp((const char *)copy->srcHost + copy->srcXInBytes, zeros, size));
}

static CUresult refuse(struct call *call)
{
    return call_fail(call, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
                     "a library's call in this capture uses host memory that is gone once it has "
                     "returned, as an emulation with fixed mantissa bits does. Make that call "
                     "outside the capture.");
}

static CUresult disarm(struct call *call, CUgraphNode node)
{
    CUgraphNodeType type;
    CUresult status = backend.cuGraphNodeGetType(node, &type);
    if (status != CUDA_SUCCESS || type != CU_GRAPH_NODE_TYPE_MEMCPY)
        return status;
    CUDA_MEMCPY3D copy;
    status = backend.cuGraphMemcpyNodeGetParams(node, &copy);
    if (status != CUDA_SUCCESS)
        return status;
    if (is_workers(copy.dstMemoryType, copy.dstHost))
        return refuse(call);
    if (!is_workers(copy.srcMemoryType, copy.srcHost))
        return CUDA_SUCCESS;
    if (copy.Height != 1 || copy.Depth != 1 || may_be_on_stack(copy.srcHost))
        return refuse(call);
    if (!is_constant(&copy))
        return CUDA_SUCCESS;
    copy.srcHost = zeros;
    copy.srcXInBytes = copy.srcY = copy.srcZ = 0;
    return backend.cuGraphMemcpyNodeSetParams(node, &copy);
}

CUresult stray_copies_disarm(struct call *call, CUgraph graph)
{
    size_t count = 0;
    CUresult status = backend.cuGraphGetNodes(graph, NULL, &count);
    if (status != CUDA_SUCCESS || !count)
        return status;
    CUgraphNode *nodes = calloc(count, sizeof(CUgraphNode));
    status = nodes ? backend.cuGraphGetNodes(graph, nodes, &count) : CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < count && status == CUDA_SUCCESS; i++)
        status = disarm(call, nodes[i]);
    free(nodes);
    return status;
}
