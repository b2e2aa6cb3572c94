#include "host/worker/staging.h"

#include <stdlib.h>

struct staging {
    struct list link;
    struct dock dock;
    CUevent released; /* follows the last borrower's work */
    struct charge charge;
    bool borrowed;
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
    for (struct list *link = context->stagings.next; link != &context->stagings;
         link = link->next) {
        struct staging *staging = (struct staging *)link;
        if (!staging->borrowed && backend.cuEventQuery(staging->released) == CUDA_SUCCESS) {
            *found = staging;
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
        status = dock_open(&staging->dock, STAGING_CAPACITY, NULL);
    if (status != CUDA_SUCCESS) {
        free_staging(staging);
        return status;
    }
    list_append(&context->stagings, &staging->link);
    *found = staging;
    return CUDA_SUCCESS;
}

CUresult staging_borrow(struct call *call, struct stream *stream, struct dock **dock)
{
    CUresult status = stream->staging ? CUDA_SUCCESS : find_or_create(call, &stream->staging);
    if (status != CUDA_SUCCESS)
        return status;
    stream->staging->borrowed = true;
    *dock = &stream->staging->dock;
    return CUDA_SUCCESS;
}

void staging_give_back(struct stream *stream)
{
    if (stream->staging && !stream_is_capturing(stream) &&
        backend.cuEventRecord(stream->staging->released, stream->driver) == CUDA_SUCCESS)
        stream->staging->borrowed = false;
}

void stagings_close(struct context *context)
{
    for (struct list *link; (link = list_pop(&context->stagings));) {
        dock_close(&((struct staging *)link)->dock);
        free_staging((struct staging *)link);
    }
}
