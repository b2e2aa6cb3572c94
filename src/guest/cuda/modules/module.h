/* Loaded modules. A module owns its functions. */
#pragma once

#include "guest/core/context.h"
#include "guest/cuda/modules/compiler_options.h"
#include "guest/cuda/modules/function.h"

struct module {
    struct object object;
    struct function_table functions;
    struct list variables; /* the spans of those that were asked for */
    bool is_in_library;
};

/* The limit is as for image_choose. Gives up the lock. */
CUresult module_load(struct context *context, const void *image, uint64_t limit,
                     const struct tuning *tuning, CUmodule *handle, struct error *cause);

/* Unlike cuModuleUnload, it does not wait for the device. */
CUresult module_discard(CUmodule handle);
