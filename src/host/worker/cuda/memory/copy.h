/* Copies and fills. */
#pragma once

#include "base/rows.h"
#include "host/worker/driver/backend.h"

/* Queues a copy between device or pinned memory. Both sides have the same width and height. */
CUresult copy_rows(const struct rows *target, const struct rows *source, CUstream stream);
