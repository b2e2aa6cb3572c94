/* Stream capture, graphs and executable graphs. */
#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/gate.h"
#include "host/worker/stream.h"

struct graph {
    struct object object;
    CUgraph driver;
};

struct executable {
    struct object object;
    CUgraphExec driver;
};

static CUgraph graph_driver(uint32_t id)
{
    return ((const struct graph *)handle_get(id))->driver;
}

static CUgraphExec executable_driver(uint32_t id)
{
    return ((const struct executable *)handle_get(id))->driver;
}

CUresult handle_capture_begin(struct call *call, const struct capture_begin_request *request)
{
    const struct stream *stream = handle_get(request->stream);
    CUresult status = streams_collect(call->context);
    /* The stricter modes are about the guest's threads, so the guest enforces them. */
    if (status == CUDA_SUCCESS)
        status = backend.cuStreamBeginCapture_v2(stream->driver, CU_STREAM_CAPTURE_MODE_RELAXED);
    if (status == CUDA_SUCCESS)
        call->context->captures++;
    return status;
}

static void destroy_graph(struct object *object)
{
    backend.cuGraphDestroy(((struct graph *)object)->driver);
    free(object);
}

CUresult handle_capture_end(struct call *call, const struct capture_end_request *request)
{
    const struct stream *stream = handle_get(request->stream);
    CUgraph driver = NULL;
    bool was_capturing = stream_is_capturing(stream);
    CUresult status = backend.cuStreamEndCapture(stream->driver, &driver);
    if (was_capturing && !stream_is_capturing(stream))
        call->context->captures--;
    if (status != CUDA_SUCCESS)
        return status;
    struct graph *graph = malloc(sizeof *graph);
    if (!graph) {
        backend.cuGraphDestroy(driver);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    graph->driver = driver;
    handle_bind(&graph->object,
                (struct object){HANDLE_GRAPH, request->graph, call->context, destroy_graph});
    return CUDA_SUCCESS;
}

CUresult handle_graph_destroy(struct call *call, const struct graph_destroy_request *request)
{
    (void)call;
    handle_destroy(request->graph);
    return CUDA_SUCCESS;
}

static void destroy_executable(struct object *object)
{
    backend.cuGraphExecDestroy(((struct executable *)object)->driver);
    free(object);
}

CUresult handle_graph_instantiate(struct call *call,
                                  const struct graph_instantiate_request *request)
{
    struct executable *executable = malloc(sizeof *executable);
    if (!executable)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult status = backend.cuGraphInstantiateWithFlags(
        &executable->driver, graph_driver(request->graph), request->flags);
    if (status != CUDA_SUCCESS) {
        free(executable);
        return status;
    }
    handle_bind(&executable->object, (struct object){HANDLE_EXECUTABLE, request->executable,
                                                     call->context, destroy_executable});
    return CUDA_SUCCESS;
}

CUresult handle_executable_update(struct call *call,
                                  const struct executable_update_request *request,
                                  struct executable_update_reply *reply)
{
    if (!handle_belongs_to(request->graph, call->context))
        return CUDA_ERROR_INVALID_HANDLE;
    CUgraphExecUpdateResultInfo info = {0};
    CUresult status = backend.cuGraphExecUpdate_v2(executable_driver(request->executable),
                                                   graph_driver(request->graph), &info);
    if (status != CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
        return status;
    reply->outcome = info.result ? info.result : CU_GRAPH_EXEC_UPDATE_ERROR;
    return CUDA_SUCCESS;
}

CUresult handle_executable_launch(struct call *call,
                                  const struct executable_launch_request *request)
{
    if (!handle_belongs_to(request->executable, call->context))
        return CUDA_ERROR_INVALID_HANDLE;
    CUstream stream;
    CUresult status = gate_enter(request->stream, &stream);
    return status == CUDA_SUCCESS
               ? backend.cuGraphLaunch(executable_driver(request->executable), stream)
               : status;
}

CUresult handle_executable_destroy(struct call *call,
                                   const struct executable_destroy_request *request)
{
    (void)call;
    handle_destroy(request->executable);
    return CUDA_SUCCESS;
}
