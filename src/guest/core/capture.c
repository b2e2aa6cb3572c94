#include "guest/core/capture.h"

#include <stdlib.h>

#include "guest/core/report.h"

static struct list captures = {&captures, &captures};
static uint64_t last_id;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static struct capture *next_capture(const struct capture *capture)
{
    struct list *next = capture ? capture->link.next : captures.next;
    return next == &captures ? NULL : (struct capture *)next;
}

static CUresult spoil(struct capture *capture, CUresult status)
{
    capture->spoiled = true;
    return status;
}

/* Whether work in this legacy stream would have to wait for it. */
static bool blocks(const struct capture *capture, const struct stream *legacy)
{
    const struct list *members = &capture->members;
    for (struct list *link = members->next; link != members; link = link->next) {
        const struct stream *member = CONTAINER_OF(link, struct stream, capture_link);
        if (member->object.context == legacy->object.context && stream_is_blocking(member))
            return true;
    }
    return false;
}

bool capture_blocks_legacy_stream(const struct stream *legacy)
{
    for (struct capture *capture = NULL; (capture = next_capture(capture));)
        if (blocks(capture, legacy))
            return true;
    return false;
}

CUresult capture_check_work(struct stream *stream)
{
    if (stream->capture)
        return stream->capture->spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    CUresult status = CUDA_SUCCESS;
    for (struct capture *capture = NULL; (capture = next_capture(capture));)
        if (stream_is_legacy(stream) && blocks(capture, stream))
            status = spoil(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return status;
}

CUresult capture_lose_work(struct stream *stream, CUresult status)
{
    return stream->capture ? spoil(stream->capture, status) : status;
}

CUresult capture_check_stream_wait(struct stream *stream)
{
    if (stream->capture)
        return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return capture_check_work(stream);
}

CUresult capture_check_context_wait(const struct context *context)
{
    CUresult status = CUDA_SUCCESS;
    for (struct capture *capture = NULL; (capture = next_capture(capture));)
        if (capture->origin->object.context == context)
            status = spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return status;
}

static bool forbids_unsafe_calls(const struct capture *capture)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (pthread_equal(capture->thread, pthread_self()))
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_unsafe_call(void)
{
    CUresult status = CUDA_SUCCESS;
    for (struct capture *capture = NULL; (capture = next_capture(capture));)
        if (forbids_unsafe_calls(capture))
            status = spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return status;
}

uint64_t capture_id(const struct stream *stream)
{
    return stream->capture ? stream->capture->id : 0;
}

/* The events of one that is spoiled are of no more use than those of one that has ended. */
static struct capture *find_capture(uint64_t id)
{
    struct capture *capture = NULL;
    while ((capture = next_capture(capture)) && capture->id != id)
        continue;
    return capture && !capture->spoiled ? capture : NULL;
}

CUresult capture_refuse_event(uint64_t id, bool spoils)
{
    struct capture *capture = find_capture(id);
    if (!capture)
        return CUDA_ERROR_INVALID_VALUE;
    return spoils ? spoil(capture, CUDA_ERROR_CAPTURED_EVENT) : CUDA_ERROR_CAPTURED_EVENT;
}

static void add_member(struct capture *capture, struct stream *stream)
{
    list_append(&capture->members, &stream->capture_link);
    stream->capture = capture;
}

CUresult capture_join(struct stream *stream, uint64_t id)
{
    if (id == capture_id(stream))
        return CUDA_SUCCESS;
    struct capture *capture = find_capture(id);
    if (stream->capture && capture)
        return spoil(capture, spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    if (stream->capture)
        return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    if (!capture)
        return CUDA_ERROR_INVALID_VALUE;
    if (stream->object.context != capture->origin->object.context) {
        report_unsupported("a capture that spans contexts or devices");
        return spoil(capture, CUDA_ERROR_NOT_SUPPORTED);
    }
    if (stream_is_legacy(stream))
        return spoil(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    add_member(capture, stream);
    return CUDA_SUCCESS;
}

struct capture *capture_create(struct stream *origin, CUstreamCaptureMode mode)
{
    struct capture *capture = malloc(sizeof *capture);
    if (!capture)
        return NULL;
    *capture =
        (struct capture){.id = ++last_id, .origin = origin, .mode = mode, .thread = pthread_self()};
    capture->earlier_failures = calls_queued_failures();
    list_init(&capture->members);
    list_append(&captures, &capture->link);
    add_member(capture, origin);
    return capture;
}

void capture_free(struct capture *capture)
{
    for (struct list *link; (link = list_pop(&capture->members));)
        CONTAINER_OF(link, struct stream, capture_link)->capture = NULL;
    list_remove(&capture->link);
    free(capture);
}

struct capture *capture_in(const struct context *context)
{
    FOR_EACH (struct capture, capture, &captures)
        if (capture->origin->object.context == context)
            return capture;
    return NULL;
}

CUstreamCaptureMode capture_exchange_thread_mode(CUstreamCaptureMode mode)
{
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = mode;
    return previous;
}

CUresult stream_find_capturable(CUstream handle, struct stream **stream)
{
    CUresult status = stream_find(handle, stream);
    return status == CUDA_SUCCESS ? capture_check_work(*stream) : status;
}

CUresult stream_find_uncaptured(CUstream handle, struct stream **stream)
{
    CUresult status = stream_find(handle, stream);
    return status == CUDA_SUCCESS ? capture_check_stream_wait(*stream) : status;
}
