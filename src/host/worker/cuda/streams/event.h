/* The guest's events, and the worker's own, through which every wait for the device goes. */
#pragma once

#include "host/worker/core/context.h"
#include "host/worker/core/dispatch.h"

CUevent event_driver(uint32_t id);
bool event_is_captured(uint32_t id);
void event_forget_capture(uint32_t id);
bool event_is_awaited(uint32_t id);

/* Gives the id a new event, so that what waits for the last record does not meet the next. */
void event_renew(uint32_t id);

/* Has the driver write out what kernels have printed, without waiting for any. */
void flush_kernel_output(const struct context *context);

/*
 * Answers the call once the stream's work so far is done. Any bytes are read only then, and become
 * the reply's only field. For the collector or the proxy, it may return STATUS_MUST_WAIT.
 */
CUresult answer_when_done(struct call *call, CUstream stream, const struct bytes *data);

void events_close(struct context *context);
