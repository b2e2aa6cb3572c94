/* Stream capture. */
#include "context.h"
#include "streams.h"

static CUstream stream_to_begin(void)
{
    /* Most calls fail while a capture lasts, so most of a sequence has none. */
    if (!one_in(3))
        drop_step();
    if (has_several_contexts())
        topic("what-contexts-share");
    return idle_stream();
}

static CUgraph *captured_graph(void)
{
    CUgraph *graph = made(GRAPH);
    model()->detail = true;
    return graph;
}

static void *optional_graph_output(void)
{
    return one_in(4) ? output(HIDDEN, sizeof(CUgraph)) : NULL;
}

static void *optional_node_output(void)
{
    if (!one_in(8))
        return NULL;
    if (is_capturing(used_stream()))
        topic("reading-a-capture");
    return output(HIDDEN, sizeof(void *));
}

static CUstreamCaptureMode wanted_mode;

static void restore_mode(void)
{
    MUST(cuThreadExchangeStreamCaptureMode(&(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_GLOBAL}));
}

static void show_mode(void *unused)
{
    (void)unused;
    say("%d", wanted_mode);
}

#define MODE between(0, 2, BAD(3, -1))

static void *exchanged_mode(void)
{
    wanted_mode = MODE;
    at_sequence_end(restore_mode);
    on_success(show_mode, NULL);
    return never_null(or_null(&wanted_mode));
}

CALL(OFTEN, cuStreamBeginCapture, stream_to_begin(), MODE);
CALL(OFTEN, cudaStreamBeginCapture, stream_to_begin(), MODE);
CALL(4 * OFTEN, cuStreamEndCapture, capturing_stream(), captured_graph());
CALL(4 * OFTEN, cudaStreamEndCapture, capturing_stream(), captured_graph());
CALL(RARE, cuStreamIsCapturing, stream(), OUT(CUstreamCaptureStatus));
CALL(RARE, cudaStreamIsCapturing, stream(), OUT(enum cudaStreamCaptureStatus));
CALL(RARE, cuStreamGetCaptureInfo, stream(), OUT(CUstreamCaptureStatus), OUT_HIDDEN(cuuint64_t),
     optional_graph_output(), NULL, NULL, optional_node_output());
CALL(RARE, cudaStreamGetCaptureInfo, stream(), OUT(enum cudaStreamCaptureStatus),
     OUT_HIDDEN(unsigned long long), optional_graph_output(), NULL, NULL, optional_node_output());
CALL(RARE, cuThreadExchangeStreamCaptureMode, exchanged_mode());
CALL(RARE, cudaThreadExchangeStreamCaptureMode, exchanged_mode());
