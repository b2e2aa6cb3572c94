/* Makes, opens and closes contexts. Opening and closing give up the lock, and take turns. */
#pragma once

#include "guest/core/context.h"

/* A new one is closed. All of a device's contexts share its primary context in the worker. */
CUresult context_create(CUdevice ordinal, struct context **context);

CUresult context_open(struct context *context);

CUresult context_close(struct context *context);

/* For a primary context: unless the program or the runtime has retained it. */
CUresult context_close_if_unused(struct context *context);

/* Known bits, with one way of waiting at most. */
bool context_flags_are_valid(unsigned flags);

/* Whether it maps host memory was settled when it was made. */
CUresult context_set_flags(struct context *context, unsigned flags);
