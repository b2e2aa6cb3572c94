/*
 * The pinned buffer through which a stream's ordered copies pass, one piece after another.
 * The context owns the buffers, since a destroyed stream's work may still be using one.
 */
#pragma once

#include "host/worker/stream.h"

#define STAGING_SIZE (4 * MIB)

CUresult staging_borrow(struct call *call, struct stream *stream, void **memory);
void staging_give_back(struct stream *stream);
void stagings_close(struct context *context);
