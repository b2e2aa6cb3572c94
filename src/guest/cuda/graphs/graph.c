#include "guest/cuda/graphs/graph.h"

#include "generated/remote.h"
#include "guest/core/holds.h"
#include "guest/cuda/entry.h"

CUresult api_cuGraphDestroy(CUgraph handle)
{
    struct graph *graph = object_find(handle, HANDLE_GRAPH);
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    object_withdraw(&graph->object);
    CUresult status = graph->is_built
                          ? CUDA_SUCCESS
                          : remote_graph_destroy(&(struct graph_destroy_request){graph->object.id});
    object_destroy(&graph->object);
    return status;
}
