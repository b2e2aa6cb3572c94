/* Each device's primary context, which the runtimes and libraries share. */
#pragma once

#include "guest/core/context.h"

/* Opens it, and keeps it open until it is reset. */
CUresult primary_hold(CUdevice ordinal, struct context **context);

/* See guest/extension.h. These take the lock themselves. */
CUresult primary_select_device(int ordinal);
CUresult primary_need_context(uint64_t *id);
