/* Copies and fills. */
#pragma once

#include "base/rows.h"
#include "host/worker/driver/backend.h"

/*
 * Whether a guest may name these rows in a copy. The driver would take any other address for the
 * worker's own memory.
 */
bool rows_are_guests(const struct rows *rows);

/* Queues a copy between device or pinned memory. Both sides have the same width and height. */
CUresult copy_rows(const struct rows *target, const struct rows *source, CUstream stream);
