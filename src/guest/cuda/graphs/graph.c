#include "guest/cuda/graphs/graph.h"

#include "generated/remote.h"
#include "guest/core/holds.h"
#include "guest/core/report.h"
#include "guest/cuda/entry.h"

CUresult graph_refuse_reading_capture(void)
{
    report_unsupported("reading the nodes of a capture in progress");
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult api_cuGraphDestroy(CUgraph handle)
{
    struct graph *graph = object_find(handle, HANDLE_GRAPH);
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    if (graph->is_capturing)
        return CUDA_ERROR_ILLEGAL_STATE;
    object_withdraw(&graph->object);
    CUresult status = graph->is_built
                          ? CUDA_SUCCESS
                          : remote_graph_destroy(&(struct graph_destroy_request){graph->object.id});
    object_destroy(&graph->object);
    return status;
}
