#include "host/worker/cuda/tasks/staging.h"

#include <stdlib.h>

struct staging {
    struct list link;
    struct stream_loan loan;
    struct transfer_buffer buffer;
    CUevent released; /* follows the last borrower's work */
    struct charge charge;
};

/* A context's. */
struct stagings {
    struct list lent, spare;
};

static struct context_part part;

static struct stagings *stagings_of(const struct context *context)
{
    return context_state(context, &part);
}

static void free_staging(struct staging *staging)
{
    if (staging->released)
        backend.cuEventDestroy_v2(staging->released);
    charge_force(&staging->charge, 0);
    free(staging);
}

static CUresult find_or_create(struct call *call, struct staging **found)
{
    struct stagings *stagings = stagings_of(call->context);
    FOR_EACH (struct staging, spare, &stagings->spare) {
        if (backend.cuEventQuery(spare->released) == CUDA_SUCCESS) {
            list_remove(&spare->link);
            list_append(&stagings->lent, &spare->link);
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
    list_append(&stagings->lent, &staging->link);
    *found = staging;
    return CUDA_SUCCESS;
}

static void give_back(struct stream *stream)
{
    struct staging *staging = CONTAINER_OF(stream->loan, struct staging, loan);
    if (stream_is_capturing(stream) ||
        backend.cuEventRecord(staging->released, stream->driver) != CUDA_SUCCESS)
        return;
    list_remove(&staging->link);
    list_append(&stagings_of(stream->object.context)->spare, &staging->link);
}

CUresult staging_borrow(struct call *call, struct stream *stream, struct transfer_buffer **buffer)
{
    if (!stream->loan) {
        struct staging *staging;
        CUresult status = find_or_create(call, &staging);
        if (status != CUDA_SUCCESS)
            return status;
        staging->loan.give_back = give_back;
        stream->loan = &staging->loan;
    }
    *buffer = &CONTAINER_OF(stream->loan, struct staging, loan)->buffer;
    return CUDA_SUCCESS;
}

static void free_all(struct list *stagings)
{
    for (struct list *link; (link = list_pop(stagings));) {
        transfer_buffer_close(&((struct staging *)link)->buffer);
        free_staging((struct staging *)link);
    }
}

bool stagings_have_spare(const struct context *context)
{
    return !list_empty(&stagings_of(context)->spare);
}

void stagings_free_spare(struct context *context)
{
    free_all(&stagings_of(context)->spare);
}

static void init_stagings(void *state)
{
    struct stagings *stagings = state;
    list_init(&stagings->lent);
    list_init(&stagings->spare);
}

static void close_stagings(struct context *context)
{
    free_all(&stagings_of(context)->lent);
    stagings_free_spare(context);
}

CONTEXT_PART(part, .size = sizeof(struct stagings), .init = init_stagings, .stage = CLOSING_MEMORY,
             .close = close_stagings)
