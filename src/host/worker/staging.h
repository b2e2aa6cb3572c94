/*
 * The dock through which a stream's ordered copies pass, one piece after another.
 * The context owns the docks, since a destroyed stream's work may still be using one.
 */
#pragma once

#include "host/worker/courier.h"
#include "host/worker/stream.h"

#define STAGING_SIZE (4 * MIB)
#define STAGING_CAPACITY (STAGING_SIZE - 4 * KIB)

CUresult staging_borrow(struct call *call, struct stream *stream, struct dock **dock);
void staging_give_back(struct stream *stream);

/* While the device is idle. */
void stagings_free_spare(struct context *context);
void stagings_close(struct context *context);
