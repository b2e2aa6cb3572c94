#include "host/worker/cuda/graphs/stray_copies.h"

#include <stdlib.h>

#include "host/worker/driver/backend.h"
#include "protocol/description.h"

static const uint8_t zeros[LARGEST_RESULT];

/* All that the worker captures for itself is pinned, or on the device. */
static bool is_stray(const CUDA_MEMCPY3D *copy)
{
    CUdeviceptr mapped;
    return copy->srcMemoryType == CU_MEMORYTYPE_HOST && copy->WidthInBytes <= sizeof zeros &&
           copy->Height == 1 && copy->Depth == 1 &&
           backend.cuMemHostGetDevicePointer_v2(&mapped, (void *)copy->srcHost, 0) ==
               CUDA_ERROR_INVALID_VALUE;
}

static CUresult disarm(CUgraphNode node)
{
    CUgraphNodeType type;
    CUresult status = backend.cuGraphNodeGetType(node, &type);
    if (status != CUDA_SUCCESS || type != CU_GRAPH_NODE_TYPE_MEMCPY)
        return status;
    CUDA_MEMCPY3D copy;
    status = backend.cuGraphMemcpyNodeGetParams(node, &copy);
    if (status != CUDA_SUCCESS || !is_stray(&copy))
        return status;
    copy.srcHost = zeros;
    copy.srcXInBytes = copy.srcY = copy.srcZ = 0;
    return backend.cuGraphMemcpyNodeSetParams(node, &copy);
}

CUresult stray_copies_disarm(CUgraph graph)
{
    size_t count = 0;
    CUresult status = backend.cuGraphGetNodes(graph, NULL, &count);
    if (status != CUDA_SUCCESS || !count)
        return status;
    CUgraphNode *nodes = calloc(count, sizeof(CUgraphNode));
    status = nodes ? backend.cuGraphGetNodes(graph, nodes, &count) : CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < count && status == CUDA_SUCCESS; i++)
        status = disarm(nodes[i]);
    free(nodes);
    return status;
}
