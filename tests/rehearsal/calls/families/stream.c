/* Streams, events and host functions. */
#include "streams.h"

static int destroy_stream(const struct object *stream)
{
    return cuStreamDestroy(stream->value);
}

static int destroy_event(const struct object *event)
{
    return cuEventDestroy(event->value);
}

KIND(STREAM, "stream", destroy_stream);
KIND(EVENT, "event", destroy_event);

static unsigned event_flags(void)
{
    return flags(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS);
}

/* Both records and waits call an event external with the same bit. */
static unsigned external_flag(void)
{
    unsigned drawn = flags(CU_EVENT_RECORD_EXTERNAL);
    return topic_if(drawn == CU_EVENT_RECORD_EXTERNAL && is_capturing(used_stream()), "event-nodes",
                    drawn);
}

static void count_callback(CUstream stream, CUresult status, void *argument)
{
    (void)stream;
    if (status == CUDA_SUCCESS)
        count_host_call(argument);
}

#define PRIORITY value(GOOD(0, -1, 1), NEVER_BAD)

CALL(USUAL, cuStreamCreate, made(STREAM), flags(CU_STREAM_NON_BLOCKING));
CALL(USUAL, cuStreamCreateWithPriority, made(STREAM), flags(CU_STREAM_NON_BLOCKING), PRIORITY);
CALL(USUAL, cudaStreamCreate, made(STREAM));
CALL(OFTEN, cudaStreamCreateWithFlags, made(STREAM), flags(cudaStreamNonBlocking));
CALL(USUAL, cudaStreamCreateWithPriority, made(STREAM), flags(cudaStreamNonBlocking), PRIORITY);
CALL(RARE, cuStreamDestroy, ending(STREAM));
CALL(RARE, cudaStreamDestroy, ending(STREAM));

CALL(RARE, cuStreamGetFlags, stream(), OUT(unsigned));
CALL(RARE, cudaStreamGetFlags, stream(), OUT(unsigned));
CALL(RARE, cuStreamGetPriority, stream(), OUT(int));
CALL(RARE, cudaStreamGetPriority, stream(), OUT(int));
CALL(RARE, cuStreamGetId, stream(), OUT_HIDDEN(unsigned long long));
CALL(RARE, cudaStreamGetId, stream(), OUT_HIDDEN(unsigned long long));
CALL(RARE, cuStreamGetDevice, stream(), OUT(CUdevice));
CALL(RARE, cudaStreamGetDevice, stream(), never_null(OUT(int)));
CALL(RARE, cuStreamGetCtx, stream(), out_handle(CONTEXT));
CALL(RARE, cuStreamGetCtx_v2, stream(), out_handle(CONTEXT), OUT(CUgreenCtx));

CALL(RARE, cuStreamSynchronize, stream());
CALL(RARE, cudaStreamSynchronize, stream());
CALL(RARE, cuStreamQuery, stream());
CALL(RARE, cudaStreamQuery, stream());
CALL(USUAL, cuStreamWaitEvent, stream(), handle(EVENT), external_flag());
CALL(OFTEN, cudaStreamWaitEvent, stream(), handle(EVENT), external_flag());

CALL(USUAL, cuLaunchHostFunc, stream(), or_null(count_host_call), NULL);
CALL(USUAL, cudaLaunchHostFunc, stream(), or_null(count_host_call), NULL);
CALL(RARE, cuStreamAddCallback, stream(), or_null(count_callback), NULL, flags(0));
CALL(RARE, cudaStreamAddCallback, stream(), or_null(count_callback), NULL, flags(0));

CALL(USUAL, cuEventCreate, made(EVENT), event_flags());
CALL(USUAL, cudaEventCreate, made(EVENT));
CALL(USUAL, cudaEventCreateWithFlags, made(EVENT), event_flags());
CALL(RARE, cuEventDestroy, ending(EVENT));
CALL(RARE, cudaEventDestroy, ending(EVENT));
CALL(USUAL, cuEventRecord, handle(EVENT), stream());
CALL(OFTEN, cudaEventRecord, handle(EVENT), stream());
CALL(USUAL, cuEventRecordWithFlags, handle(EVENT), stream(), external_flag());
CALL(USUAL, cudaEventRecordWithFlags, handle(EVENT), stream(), external_flag());
CALL(RARE, cuEventSynchronize, handle(EVENT));
CALL(RARE, cudaEventSynchronize, handle(EVENT));
CALL(RARE, cuEventQuery, handle(EVENT));
CALL(RARE, cudaEventQuery, handle(EVENT));
CALL(RARE, cuEventElapsedTime, OUT_HIDDEN(float), handle(EVENT), handle(EVENT));
CALL(USUAL, cudaEventElapsedTime, OUT_HIDDEN(float), handle(EVENT), handle(EVENT));
