/*
 * A guest's context: a device's primary context, and all that the guest made in it. Each kind of
 * object registers what it keeps there, and how that is freed. Dispatcher only.
 */
#pragma once

#include "host/worker/core/handles.h"
#include "host/worker/driver/backend.h"

struct context {
    struct object object;
    struct list link; /* in open_contexts */
    CUcontext driver;
    CUdevice device;
    uint64_t granularity;
    unsigned jobs; /* unfinished ones, which keep it open */
    _Alignas(max_align_t) uint8_t parts[];
};

/* The objects that have ids go before all of these. */
enum closing_stage {
    CLOSING_WORK,    /* the device has finished once this is over */
    CLOSING_HOLDERS, /* what was kept for that work */
    CLOSING_MEMORY,
    CLOSING_STAGES
};

struct context_part {
    size_t size;               /* of its state, which starts as zeros */
    void (*init)(void *state); /* may be NULL */
    enum closing_stage stage;
    void (*close)(struct context *context);

    struct list link;
    size_t offset;
};

/* Fills in a file's static context_part, and registers it as the program starts. */
#define CONTEXT_PART(name, ...)                                    \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        (name) = (struct context_part){__VA_ARGS__};               \
        context_register(&(name));                                 \
    }

void context_register(struct context_part *part);

static inline void *context_state(const struct context *context, const struct context_part *part)
{
    return (void *)(context->parts + part->offset);
}

extern struct list open_contexts;

/* The caller frees it, after context_close. NULL if memory has run out. */
struct context *context_create(CUdevice device, CUcontext driver, uint64_t granularity);

/* Once it has no id: destroys all that it holds, or has that released (release.h). */
void context_close(struct context *context);

/* Makes the context current. */
CUresult context_enter(struct context *context);
