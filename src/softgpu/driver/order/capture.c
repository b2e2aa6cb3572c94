#include "softgpu/driver/order/capture.h"

#include <stdlib.h>

#include "softgpu/driver/core/log.h"

struct capture *capture_find(const struct context *context, uint64_t id)
{
    FOR_EACH (struct capture, capture, &context->captures)
        if (capture->id == id)
            return capture;
    return NULL;
}

CUresult capture_invalidate(struct capture *capture, CUresult result, const char *reason)
{
    capture->invalid = true;
    return refuse(result, "%s", reason);
}

static CUresult run_out_of_memory(struct capture *capture)
{
    return capture_invalidate(capture, CUDA_ERROR_OUT_OF_MEMORY,
                              "the host has no memory left for the captured graph");
}

CUresult capture_add(struct stream *stream, struct command *command)
{
    struct capture *capture = stream->capture;
    uint32_t index = capture->graph->count;
    graph_drop_repeats(capture->graph, &stream->frontier);
    if (capture->invalid ||
        !graph_append(capture->graph, (struct node){.command = command,
                                                    .dependencies = stream->frontier,
                                                    .priority = stream->priority})) {
        command_release(command);
        return capture->invalid ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                : run_out_of_memory(capture);
    }
    stream->frontier = (struct node_set){0};
    return node_set_add(&stream->frontier, &index, 1) ? CUDA_SUCCESS : run_out_of_memory(capture);
}

static void attach(struct stream *stream, struct capture *capture)
{
    stream->capture = capture;
    list_append(&capture->members, &stream->capture_link);
    capture->blocking_members += stream->blocking;
}

CUresult capture_begin(struct stream *stream, CUstreamCaptureMode mode)
{
    struct capture *capture = malloc(sizeof *capture);
    struct graph *graph = capture ? graph_create() : NULL;
    if (!graph) {
        free(capture);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *capture = (struct capture){.id = ++stream->context->captures_begun,
                                .origin = stream,
                                .graph = graph,
                                .mode = mode,
                                .thread = pthread_self()};
    list_init(&capture->members);
    list_append(&stream->context->captures, &capture->link);
    attach(stream, capture);
    return CUDA_SUCCESS;
}

CUresult capture_join(struct stream *stream, struct capture *capture, const struct node_set *nodes)
{
    if (stream == stream->context->legacy)
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                                  "the legacy stream cannot wait for a captured event");
    if (stream->capture && stream->capture != capture) {
        stream->capture->invalid = true;
        return capture_invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE,
                                  "a capturing stream cannot wait for another capture's event");
    }
    if (capture->invalid)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (!stream->capture)
        attach(stream, capture);
    bool added = node_set_add(&stream->frontier, nodes->nodes, nodes->count);
    return added ? CUDA_SUCCESS : run_out_of_memory(capture);
}

static void detach(struct stream *stream)
{
    stream->capture->blocking_members -= stream->blocking;
    stream->capture = NULL;
    list_remove(&stream->capture_link);
    node_set_clear(&stream->frontier);
}

void capture_leave(struct stream *stream)
{
    struct capture *capture = stream->capture;
    if (!capture)
        return;
    detach(stream);
    if (capture->origin != stream)
        return;
    while (!list_empty(&capture->members))
        detach(CONTAINER_OF(capture->members.next, struct stream, capture_link));
    list_remove(&capture->link);
    graph_release(capture->graph);
    free(capture);
}

static bool is_blocking(const struct capture *capture)
{
    return capture->blocking_members;
}

static bool is_any(const struct capture *capture)
{
    (void)capture;
    return true;
}

static bool forbids_unsafe_calls(const struct capture *capture)
{
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
           (capture->mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL &&
            pthread_equal(capture->thread, pthread_self()));
}

static CUresult invalidate_where(struct context *context,
                                 bool (*in_the_way)(const struct capture *), CUresult result,
                                 const char *reason)
{
    bool found = false;
    FOR_EACH (struct capture, capture, &context->captures)
        if (in_the_way(capture))
            found = capture->invalid = true;
    return found ? refuse(result, "%s", reason) : CUDA_SUCCESS;
}

CUresult capture_check_legacy_use(struct context *context)
{
    return invalidate_where(context, is_blocking, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                            "the legacy stream cannot be used while a blocking stream captures");
}

CUresult capture_check_context_wait(struct context *context)
{
    return invalidate_where(context, is_any, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                            "a context cannot be synchronised while one of its streams captures");
}

CUresult capture_check_unsafe_call(struct context *context)
{
    return invalidate_where(context, forbids_unsafe_calls, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                            "memory cannot be pinned or unpinned during a capture, unless its "
                            "mode is relaxed");
}
