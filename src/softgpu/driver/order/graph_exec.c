/* Executable graphs: making, updating and launching them. */
#include <stdlib.h>
#include <string.h>

#include "softgpu/driver/core/log.h"
#include "softgpu/driver/order/capture.h"
#include "softgpu/driver/order/stream.h"

struct executable {
    struct graph *graph;
    struct command *last_launch;
};

struct graph_launch {
    struct command command;
    struct graph *graph;
};

static void dispose_executable(void *object)
{
    struct executable *executable = object;
    command_release(executable->last_launch);
    graph_release(executable->graph);
    free(executable);
}

static const struct handle_kind executable_kind = {.dispose = dispose_executable,
                                                   .refused_as_value = true};

static CUresult instantiate(CUgraphExec *handle, CUgraph graph_handle, unsigned long long flags)
{
    const unsigned long long harmless = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH |
                                        CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
    struct context *context;
    CUresult result = context_current(&context);
    if (result)
        return result;
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "this device's kernels cannot launch graphs");
    struct graph *graph = handle_find(&graph_kind, context, graph_handle);
    if (!handle || !graph || (flags & ~harmless))
        return CUDA_ERROR_INVALID_VALUE;
    if ((result = graph_settle_order(graph)))
        return result;

    struct executable *executable = calloc(1, sizeof *executable);
    if (!executable)
        return CUDA_ERROR_OUT_OF_MEMORY;
    executable->graph = graph_retain(graph);
    *handle = handle_open(&executable_kind, context, executable);
    return *handle ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *handle, CUgraph graph, unsigned long long flags)
{
    driver_lock();
    return driver_unlock(instantiate(handle, graph, flags));
}

CUresult cuGraphExecDestroy(CUgraphExec handle)
{
    return context_destroy_object(&executable_kind, handle);
}

static CUgraphExecUpdateResult compare_nodes(const struct node *old, const struct node *new)
{
    if (old->dependencies.count != new->dependencies.count)
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (uint32_t i = 0; i < old->dependencies.count; i++)
        if (old->dependencies.nodes[i] != new->dependencies.nodes[i])
            return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    if (old->command->kind != new->command->kind)
        return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    if (memcmp(old->command->shape, new->command->shape, sizeof old->command->shape) != 0)
        return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

static CUgraphExecUpdateResult compare_graphs(const struct graph *old, const struct graph *new)
{
    if (old->count != new->count)
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    CUgraphExecUpdateResult result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
    for (uint32_t i = 0; i < old->count && !result; i++)
        result = compare_nodes(old->nodes[i], new->nodes[i]);
    return result;
}

static CUresult update(CUgraphExec handle, CUgraph graph_handle, CUgraphExecUpdateResult *outcome)
{
    struct executable *executable;
    struct graph *graph;
    CUresult result = context_object(&executable_kind, handle, (void **)&executable);
    if (!result)
        result = context_object(&graph_kind, graph_handle, (void **)&graph);
    if (!result)
        result = graph_settle_order(graph);
    if (result)
        return result;
    *outcome = compare_graphs(executable->graph, graph);
    if (*outcome)
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    struct graph *old = executable->graph;
    executable->graph = graph_retain(graph);
    graph_release(old);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo *info)
{
    if (!info)
        return CUDA_ERROR_INVALID_VALUE;
    *info = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    driver_lock();
    return driver_unlock(update(handle, graph, &info->result));
}

/* One order satisfies every dependency, and takes no lock between kernels. */
static void run_graph(const struct command *command, struct context *context)
{
    const struct graph *graph = ((const struct graph_launch *)command)->graph;
    for (uint32_t i = 0; i < graph->count && !context->stopped; i++) {
        const struct command *node = graph->nodes[graph->order ? graph->order[i] : i]->command;
        if (command_has_effect(node))
            command_run(node, context);
    }
}

static void dispose_launch(struct command *command)
{
    graph_release(((struct graph_launch *)command)->graph);
}

static CUresult launch(CUgraphExec handle, CUstream stream_handle)
{
    struct executable *executable;
    struct stream *stream;
    CUresult result = context_object(&executable_kind, handle, (void **)&executable);
    if (!result)
        result = stream_find(stream_handle, &stream);
    if (result)
        return result;
    if (stream->capture)
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                  "a graph cannot be launched into a capturing stream");

    struct graph_launch *run = command_create(COMMAND_GRAPH, sizeof *run, run_graph);
    if (!run)
        return CUDA_ERROR_OUT_OF_MEMORY;
    run->graph = graph_retain(executable->graph);
    run->command.dispose = dispose_launch;
    run->command.calls_host = run->graph->calls_host;
    run->command.after = command_retain(executable->last_launch);
    result = stream_submit(stream, command_retain(&run->command));
    command_release(result ? &run->command : executable->last_launch);
    if (!result)
        executable->last_launch = &run->command;
    return result;
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream)
{
    driver_lock();
    return driver_unlock(launch(handle, stream));
}
