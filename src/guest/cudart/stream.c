/* Streams and events, whose handles and flags are the driver's own. */
#include "guest/cudart/entry.h"

cudaError_t api_cudaStreamCreate(cudaStream_t *stream)
{
    return from_driver(cuStreamCreate(stream, 0));
}

cudaError_t api_cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    return from_driver(cuStreamCreate(stream, flags));
}

cudaError_t api_cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
    return from_driver(cuStreamCreateWithPriority(stream, flags, priority));
}

cudaError_t api_cudaStreamDestroy(cudaStream_t stream)
{
    return from_driver(cuStreamDestroy(stream));
}

cudaError_t api_cudaStreamGetFlags(cudaStream_t stream, unsigned *flags)
{
    return from_driver(cuStreamGetFlags(stream, flags));
}

cudaError_t api_cudaStreamGetPriority(cudaStream_t stream, int *priority)
{
    return from_driver(cuStreamGetPriority(stream, priority));
}

cudaError_t api_cudaStreamSynchronize(cudaStream_t stream)
{
    return from_driver(cuStreamSynchronize(stream));
}

cudaError_t api_cudaStreamQuery(cudaStream_t stream)
{
    return from_driver(cuStreamQuery(stream));
}

cudaError_t api_cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    return from_driver(cuStreamWaitEvent(stream, event, flags));
}

cudaError_t api_cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument)
{
    return from_driver(cuLaunchHostFunc(stream, function, argument));
}

cudaError_t api_cudaEventCreate(cudaEvent_t *event)
{
    return from_driver(cuEventCreate(event, 0));
}

cudaError_t api_cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    return from_driver(cuEventCreate(event, flags));
}

cudaError_t api_cudaEventDestroy(cudaEvent_t event)
{
    return from_driver(cuEventDestroy(event));
}

cudaError_t api_cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return from_driver(cuEventRecord(event, stream));
}

cudaError_t api_cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags)
{
    return from_driver(cuEventRecordWithFlags(event, stream, flags));
}

cudaError_t query_cudaEventSynchronize(cudaEvent_t event)
{
    return from_driver(cuEventSynchronize(event));
}

cudaError_t query_cudaEventQuery(cudaEvent_t event)
{
    return from_driver(cuEventQuery(event));
}

cudaError_t query_cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    return from_driver(cuEventElapsedTime(milliseconds, start, end));
}

cudaError_t api_cudaStreamGetId(cudaStream_t stream, unsigned long long *id)
{
    return from_driver(cuStreamGetId(stream, id));
}

cudaError_t api_cudaStreamGetDevice(cudaStream_t stream, int *device)
{
    return from_driver(cuStreamGetDevice(stream, device));
}

cudaError_t api_cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function,
                                      void *argument, unsigned flags)
{
    return from_driver(cuStreamAddCallback(stream, (CUstreamCallback)function, argument, flags));
}

cudaError_t api_cudaStreamAttachMemAsync(cudaStream_t stream, void *pointer, size_t size,
                                         unsigned flags)
{
    return from_driver(cuStreamAttachMemAsync(stream, (uintptr_t)pointer, size, flags));
}
