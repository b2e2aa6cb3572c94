/* Executable graphs, which live in the worker. */
#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/claims.h"
#include "guest/core/holds.h"
#include "guest/core/order.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/graphs/graph_nodes.h"
#include "guest/cuda/pools/pool.h"

struct executable {
    struct object object;
    struct holdings holdings;
};

/* Finds the graph as the worker knows it. The caller then destroys *temporary, if it is set. */
static CUresult find_captured(CUgraph handle, struct graph **captured, CUgraph *temporary)
{
    struct graph *graph = object_find(handle, HANDLE_GRAPH);
    *temporary = NULL;
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    if (graph->is_capturing)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    CUresult status = graph->is_built ? graph_capture_nodes(graph, temporary) : CUDA_SUCCESS;
    *captured = object_find(*temporary ? *temporary : handle, HANDLE_GRAPH);
    if (status != CUDA_SUCCESS || !*captured)
        return status == CUDA_SUCCESS ? CUDA_ERROR_CONTEXT_IS_DESTROYED : status;
    return !*temporary || holdings_share(&(*captured)->holdings, &graph->holdings)
               ? CUDA_SUCCESS
               : CUDA_ERROR_OUT_OF_MEMORY;
}

static void release_executable(struct object *object)
{
    holdings_drop(&((struct executable *)object)->holdings);
}

static CUresult send_instantiation(const struct object *executable, struct object *graph,
                                   uint64_t flags)
{
    struct graph_instantiate_request request = {graph->id, executable->id, flags};
    object_hold(graph);
    bool has_offered = pools_offer_memory();
    CUresult status = remote_graph_instantiate(&request);
    if (pools_give_way(status, has_offered))
        status = remote_graph_instantiate(&request);
    object_let_go(graph);
    return status;
}

static CUresult instantiate(CUgraphExec *handle, struct graph *graph, uint64_t flags)
{
    struct executable *executable =
        object_create(HANDLE_EXECUTABLE, sizeof *executable, graph->object.context);
    if (!executable)
        return CUDA_ERROR_OUT_OF_MEMORY;
    executable->object.release = release_executable;
    CUresult status = holdings_share(&executable->holdings, &graph->holdings)
                          ? send_instantiation(&executable->object, &graph->object, flags)
                          : CUDA_ERROR_OUT_OF_MEMORY;
    *handle = object_keep_if(&executable->object, status);
    return status;
}

CUresult api_cuGraphInstantiateWithFlags(CUgraphExec *handle, CUgraph graph_handle,
                                         unsigned long long flags)
{
    struct context *context;
    CUresult status = context_current(&context);
    if (status == CUDA_SUCCESS)
        status = handle ? capture_check_unsafe_call() : CUDA_ERROR_INVALID_VALUE;
    if (status != CUDA_SUCCESS)
        return status;
    struct graph *graph;
    CUgraph temporary;
    status = find_captured(graph_handle, &graph, &temporary);
    if (status == CUDA_SUCCESS)
        status = instantiate(handle, graph, flags);
    if (temporary)
        api_cuGraphDestroy(temporary);
    return status;
}

CUresult api_cuGraphInstantiate_v2(CUgraphExec *handle, CUgraph graph, CUgraphNode *faulty_node,
                                   char *log, size_t log_size)
{
    if (faulty_node)
        *faulty_node = NULL;
    if (log && log_size)
        *log = '\0';
    return api_cuGraphInstantiateWithFlags(handle, graph, 0);
}

static CUresult send_update(struct executable *executable, struct graph *graph,
                            struct executable_update_reply *reply)
{
    struct holdings holdings = {0};
    CUresult status = CUDA_ERROR_OUT_OF_MEMORY;
    if (holdings_share(&holdings, &graph->holdings)) {
        struct executable_update_request request = {executable->object.id, graph->object.id};
        struct ticket ticket;
        start_executable_update(&ticket, &request, reply);
        status = call_finish_holding(&ticket, &graph->object);
    }
    if (status == CUDA_SUCCESS && !reply->outcome) {
        struct holdings earlier = executable->holdings;
        executable->holdings = holdings;
        holdings = earlier;
    }
    holdings_retire(&holdings);
    return status;
}

static CUresult update(struct executable *executable, CUgraph graph_handle,
                       struct executable_update_reply *reply)
{
    struct graph *graph;
    CUgraph temporary;
    CUresult status = find_captured(graph_handle, &graph, &temporary);
    if (status == CUDA_SUCCESS)
        status = send_update(executable, graph, reply);
    if (temporary)
        api_cuGraphDestroy(temporary);
    return status;
}

CUresult api_cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph graph,
                                  CUgraphExecUpdateResultInfo *info)
{
    struct object *executable = object_find(handle, HANDLE_EXECUTABLE);
    if (!executable)
        return CUDA_ERROR_INVALID_VALUE;
    struct executable_update_reply reply;
    struct claim claim;
    object_hold(executable);
    claim_whole(&claim, executable);
    CUresult status = update((struct executable *)executable, graph, &reply);
    claim_end(&claim);
    object_let_go(executable);
    CUgraphExecUpdateResultInfo unwanted;
    info = info ? info : &unwanted;
    *info = (CUgraphExecUpdateResultInfo){
        .result = status == CUDA_SUCCESS ? reply.outcome : CU_GRAPH_EXEC_UPDATE_ERROR};
    return status == CUDA_SUCCESS && info->result ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : status;
}

/* Only a hint: the first launch uploads what has not been. */
CUresult api_cuGraphUpload(CUgraphExec handle, CUstream stream_handle)
{
    struct stream *stream;
    return object_find(handle, HANDLE_EXECUTABLE) ? stream_find_uncaptured(stream_handle, &stream)
                                                  : CUDA_ERROR_INVALID_VALUE;
}

CUresult api_cuGraphLaunch(CUgraphExec handle, CUstream stream_handle)
{
    struct executable *executable = object_find(handle, HANDLE_EXECUTABLE);
    struct stream *stream;
    CUresult status =
        executable ? stream_find_uncaptured(stream_handle, &stream) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        status = order_submit(stream_handle, WORK_OBSERVABLE, &stream);
    if (status != CUDA_SUCCESS)
        return status;
    if (executable->object.context != stream->object.context)
        return CUDA_ERROR_INVALID_VALUE;
    /* The graph's tasks use the program's memory, on other threads. */
    calls_follow_this_thread();
    status = remote_executable_launch(
        &(struct executable_launch_request){stream->object.id, executable->object.id});
    if (status == CUDA_SUCCESS && executable->holdings.each.size) {
        object_hold(&executable->object);
        holdings_note_launch(&executable->holdings, stream_handle);
        object_let_go(&executable->object);
    }
    return status;
}

CUresult api_cuGraphExecDestroy(CUgraphExec handle)
{
    struct object *executable = object_find(handle, HANDLE_EXECUTABLE);
    if (!executable)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    object_withdraw(executable);
    status = remote_executable_destroy(&(struct executable_destroy_request){executable->id});
    struct holdings holdings = ((struct executable *)executable)->holdings;
    executable->release = NULL;
    object_destroy(executable);
    holdings_retire(&holdings);
    return status;
}
