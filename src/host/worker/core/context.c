#include "host/worker/core/context.h"

#include <stdlib.h>

struct list open_contexts = {&open_contexts, &open_contexts};

static struct list parts = {&parts, &parts};
static size_t parts_size;
static struct context *current;

void context_register(struct context_part *part)
{
    part->offset = parts_size;
    parts_size += align_up(part->size, _Alignof(max_align_t));
    list_append(&parts, &part->link);
}

struct context *context_create(CUdevice device, CUcontext driver, uint64_t granularity)
{
    struct context *context = calloc(1, sizeof *context + parts_size);
    if (!context)
        return NULL;
    context->device = device;
    context->driver = driver;
    context->granularity = granularity;
    FOR_EACH (const struct context_part, part, &parts)
        if (part->init)
            part->init(context_state(context, part));
    list_append(&open_contexts, &context->link);
    return context;
}

void context_close(struct context *context)
{
    handles_destroy_all(context);
    for (enum closing_stage stage = 0; stage < CLOSING_STAGES; stage++)
        FOR_EACH (const struct context_part, part, &parts)
            if (part->stage == stage)
                part->close(context);
    backend.cuCtxSetCurrent(NULL);
    current = NULL;
    list_remove(&context->link);
}

CUresult context_enter(struct context *context)
{
    if (context == current)
        return CUDA_SUCCESS;
    CUresult status = backend.cuCtxSetCurrent(context->driver);
    current = status == CUDA_SUCCESS ? context : NULL;
    return status;
}
