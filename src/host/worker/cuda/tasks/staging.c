#include "host/worker/cuda/tasks/staging.h"

#include <stdlib.h>

struct staging {
    struct list link;
    struct transfer_buffer buffer;
    CUevent released; /* follows the last borrower's work */
    struct charge charge;
};

static void free_staging(struct staging *staging)
{
    if (staging->released)
        backend.cuEventDestroy_v2(staging->released);
    charge_force(&staging->charge, 0);
    free(staging);
}

static CUresult find_or_create(struct call *call, struct staging **found)
{
    struct context *context = call->context;
    FOR_EACH (struct staging, spare, &context->spare_stagings) {
        if (backend.cuEventQuery(spare->released) == CUDA_SUCCESS) {
            list_remove(&spare->link);
            list_append(&context->stagings, &spare->link);
            *found = spare;
            return CUDA_SUCCESS;
        }
    }
    struct staging *staging = calloc(1, sizeof *staging);
    if (!staging)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult status = charge_set(call, &staging->charge, STAGING_SIZE);
    if (status == CUDA_SUCCESS)
        status = backend.cuEventCreate(&staging->released, CU_EVENT_DISABLE_TIMING);
    if (status == CUDA_SUCCESS)
        status = transfer_buffer_open(&staging->buffer, STAGING_CAPACITY, NULL);
    if (status != CUDA_SUCCESS) {
        free_staging(staging);
        return status;
    }
    list_append(&context->stagings, &staging->link);
    *found = staging;
    return CUDA_SUCCESS;
}

CUresult staging_borrow(struct call *call, struct stream *stream, struct transfer_buffer **buffer)
{
    CUresult status = stream->staging ? CUDA_SUCCESS : find_or_create(call, &stream->staging);
    if (status == CUDA_SUCCESS)
        *buffer = &stream->staging->buffer;
    return status;
}

void staging_give_back(struct stream *stream)
{
    struct staging *staging = stream->staging;
    if (!staging || stream_is_capturing(stream) ||
        backend.cuEventRecord(staging->released, stream->driver) != CUDA_SUCCESS)
        return;
    list_remove(&staging->link);
    list_append(&stream->object.context->spare_stagings, &staging->link);
}

static void free_all(struct list *stagings)
{
    for (struct list *link; (link = list_pop(stagings));) {
        transfer_buffer_close(&((struct staging *)link)->buffer);
        free_staging((struct staging *)link);
    }
}

void stagings_free_spare(struct context *context)
{
    free_all(&context->spare_stagings);
}

void stagings_close(struct context *context)
{
    free_all(&context->stagings);
    free_all(&context->spare_stagings);
}
