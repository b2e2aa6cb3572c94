/*
 * The buffer through which a stream's ordered copies pass, one piece after another.
 * The context owns the buffers, since a destroyed stream's work may still be using one.
 */
#pragma once

#include "host/worker/cuda/streams/stream.h"
#include "host/worker/cuda/tasks/transfer.h"

#define STAGING_SIZE (4 * MIB)
#define STAGING_CAPACITY (STAGING_SIZE - 4 * KIB)

CUresult staging_borrow(struct call *call, struct stream *stream, struct transfer_buffer **buffer);

bool stagings_have_spare(const struct context *context);

/* While the device is idle. */
void stagings_free_spare(struct context *context);
