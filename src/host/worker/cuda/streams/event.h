/* The guest's events, and the worker's own, through which every wait for the device goes. */
#pragma once

#include "host/worker/core/call.h"

/*
 * Answers the call once the stream's work so far is done. Any bytes are read only then, and become
 * the reply's only field. For the collector or the proxy, it may return STATUS_MUST_WAIT.
 */
CUresult answer_when_done(struct call *call, CUstream stream, const struct bytes *data);
