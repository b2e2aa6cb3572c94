#include "host/worker/cusparse/own_handle.h"

#include "host/worker/driver/backend.h"
#include "host/worker/libraries/jobs.h"

cusparseStatus_t own_handle_open(struct own_handle *own)
{
    *own = (struct own_handle){0};
    if (backend.cuStreamCreateWithPriority(&own->idle, CU_STREAM_NON_BLOCKING, 0) != CUDA_SUCCESS ||
        backend.cuEventCreate(&own->stepped, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return CUSPARSE_STATUS_ALLOC_FAILED;
    cusparseStatus_t status = HOST(Create, &own->handle);
    return status ? status : HOST(SetStream, own->handle, own->idle);
}

cusparseStatus_t own_handle_begin_step(const struct own_handle *own, cusparseHandle_t guests)
{
    cusparsePointerMode_t mode;
    CUstream stream = library_call_stream();
    CUstreamCaptureStatus capture;
    cusparseStatus_t status = HOST(GetPointerMode, guests, &mode);
    if (status)
        return status;
    /* A graph could outlive the state's memory. */
    if (backend.cuStreamIsCapturing(stream, &capture) != CUDA_SUCCESS || capture)
        return CUSPARSE_STATUS_NOT_SUPPORTED;
    status = HOST(SetPointerMode, own->handle, mode);
    return status ? status : HOST(SetStream, own->handle, stream);
}

void own_handle_end_step(const struct own_handle *own)
{
    backend.cuEventRecord(own->stepped, library_call_stream());
    HOST(SetStream, own->handle, own->idle);
}

void own_handle_await(const struct own_handle *own)
{
    if (own->stepped)
        backend.cuEventSynchronize(own->stepped);
}

void own_handle_close(const struct own_handle *own)
{
    if (own->handle)
        HOST(Destroy, own->handle);
    if (own->stepped)
        backend.cuEventDestroy_v2(own->stepped);
    if (own->idle)
        backend.cuStreamDestroy_v2(own->idle);
}
