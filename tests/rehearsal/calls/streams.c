#include "streams.h"

#include <stdatomic.h>

static CUstream used;
static bool is_used, have_overlapped;
static atomic_uint host_calls;

void streams_start_step(void)
{
    used = NULL;
    is_used = false;
}

void uses_stream(CUstream stream)
{
    used = stream;
    is_used = true;
}

void uses_default_stream(void)
{
    is_used = true;
}

CUstream used_stream(void)
{
    return used;
}

static CUstreamCaptureStatus state_of(CUstream stream)
{
    CUstreamCaptureStatus state;
    return cuStreamIsCapturing(stream, &state) ? CU_STREAM_CAPTURE_STATUS_NONE : state;
}

bool is_capturing(CUstream stream)
{
    return state_of(stream) != CU_STREAM_CAPTURE_STATUS_NONE;
}

static bool captures(const struct object *stream)
{
    return is_capturing(stream->value);
}

static bool does_not_capture(const struct object *stream)
{
    return !captures(stream);
}

bool any_capture(void)
{
    for (const struct object *each = NULL; (each = object_after(each, STREAM));)
        if (captures(each))
            return true;
    return is_capturing(CU_STREAM_PER_THREAD);
}

static CUstream draw_stream(bool (*preferred)(const struct object *))
{
    static const char *const defaults[] = {"0", "legacy", "per-thread"};
    if (!one_in(4) && object_draw(STREAM, preferred)) {
        uses_stream(pick(STREAM, preferred)->value);
    } else {
        uintptr_t index = below(COUNT_OF(defaults));
        say("%s", defaults[index]);
        uses_stream((CUstream)index);
    }
    return used;
}

CUstream stream(void)
{
    return draw_stream(one_in(2) && object_draw(STREAM, captures) ? captures : NULL);
}

CUstream launch_stream(void)
{
    CUstream drawn = stream();
    CUcontext current, own = picked(STREAM)->context;
    MUST(cuCtxGetCurrent(&current));
    if (own && own != current)
        topic("work-across-contexts");
    if (picked(FUNCTION)->context && picked(FUNCTION)->context != current)
        already_wrong();
    return drawn;
}

CUstream capturing_stream(void)
{
    if (!any_capture() && !one_in(16))
        drop_step();
    return draw_stream(one_in(8) ? NULL : captures);
}

CUstream idle_stream(void)
{
    return draw_stream(one_in(8) ? NULL : does_not_capture);
}

bool captures_have_overlapped(void)
{
    return have_overlapped;
}

void count_host_call(void *argument)
{
    (void)argument;
    host_calls++;
}

int streams_settle(void)
{
    CUstreamCaptureStatus state;
    if (!is_used || cuStreamIsCapturing(used, &state))
        return 0;
    if (state != CU_STREAM_CAPTURE_STATUS_NONE) {
        hold_picked();
        return 0;
    }
    CUresult status = cuStreamSynchronize(used);
    /* On NVIDIA's driver, a destroyed stream may keep the legacy one busy for a moment. */
    return status || cuStreamIsCapturing(NULL, &state) ? status : cuStreamSynchronize(NULL);
}

static bool report_capture(CUstream stream, const char *name)
{
    CUstreamCaptureStatus state = state_of(stream);
    if (state != CU_STREAM_CAPTURE_STATUS_NONE)
        say("%s:%s", name, state == CU_STREAM_CAPTURE_STATUS_ACTIVE ? "capturing" : "spoiled");
    return state != CU_STREAM_CAPTURE_STATUS_NONE;
}

void streams_report(void)
{
    unsigned capturing = report_capture(CU_STREAM_PER_THREAD, "per-thread");
    for (const struct object *each = NULL; (each = object_after(each, STREAM));)
        capturing += report_capture(each->value, each->name);
    have_overlapped |= capturing > 1;
    unsigned count = atomic_exchange(&host_calls, 0);
    if (count)
        say("host-calls:%u", count);
}

/* It fails for a stream that only joined the capture, which then ends with the one that began it.
 */
static void end_capture(CUstream stream)
{
    CUgraph graph;
    if (is_capturing(stream) && cuStreamEndCapture(stream, &graph) == CUDA_SUCCESS)
        MUST(cuGraphDestroy(graph));
}

void streams_end_captures(void)
{
    end_capture(CU_STREAM_PER_THREAD);
    for (const struct object *each = NULL; (each = object_after(each, STREAM));)
        end_capture(each->value);
    have_overlapped = false;
}
