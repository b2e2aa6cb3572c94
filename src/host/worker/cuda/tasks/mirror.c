#include "host/worker/cuda/tasks/mirror.h"

#include <stdlib.h>

#include "channel/channel.h"

static struct context_part part;

static struct list *spare_of(const struct context *context)
{
    return context_state(context, &part);
}

bool mirrors_have_spare(const struct context *context)
{
    return !list_empty(spare_of(context));
}

static struct mirror *take_spare(struct context *context, const struct transfer *transfer,
                                 uint64_t largest)
{
    FOR_EACH (struct mirror, mirror, spare_of(context)) {
        if (mirror->capacity >= transfer->size && mirror->capacity <= largest) {
            list_remove(&mirror->link);
            transfer_buffer_replay(&mirror->buffer, transfer);
            return mirror;
        }
    }
    return NULL;
}

static CUresult create(struct call *call, const struct transfer *transfer, uint64_t capacity,
                       struct mirror **created)
{
    struct mirror *mirror = calloc(1, sizeof *mirror);
    if (!mirror)
        return CUDA_ERROR_OUT_OF_MEMORY;
    mirror->capacity = capacity;
    CUresult status = charge_set(call, &mirror->charge, max_u64(capacity, CHANNEL_PAGE));
    if (status == CUDA_SUCCESS)
        status = transfer_buffer_open(&mirror->buffer, capacity, transfer);
    if (status != CUDA_SUCCESS) {
        charge_force(&mirror->charge, 0);
        free(mirror);
        return status;
    }
    *created = mirror;
    return CUDA_SUCCESS;
}

CUresult mirror_take(struct call *call, const struct transfer *transfer, struct mirror **mirror)
{
    struct context *context = call->context;
    uint64_t size = transfer->size;
    if (!mirrors_have_spare(context))
        return create(call, transfer, size, mirror);
    /* A device that is never idle frees none, so copies that grow must fit in earlier ones. */
    *mirror = take_spare(context, transfer, 2 * size + CHANNEL_PAGE);
    if (*mirror || create(NULL, transfer, size + size / 2, mirror) == CUDA_SUCCESS)
        return CUDA_SUCCESS;
    *mirror = take_spare(context, transfer, UINT64_MAX);
    return *mirror ? CUDA_SUCCESS : create(call, transfer, size, mirror);
}

void mirror_give_back(struct context *context, struct mirror *mirror)
{
    list_append(spare_of(context), &mirror->link);
}

void mirrors_free_spare(struct context *context)
{
    for (struct mirror *mirror; (mirror = (struct mirror *)list_pop(spare_of(context)));) {
        transfer_buffer_close(&mirror->buffer);
        charge_force(&mirror->charge, 0);
        free(mirror);
    }
}

static void init_spare(void *state)
{
    list_init(state);
}

CONTEXT_PART(part, .size = sizeof(struct list), .init = init_spare, .stage = CLOSING_MEMORY,
             .close = mirrors_free_spare)
