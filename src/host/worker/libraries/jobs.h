/* What the handler of a library's own call may ask of the job or the queued call that runs it. */
#pragma once

#include "host/worker/core/call.h"
#include "host/worker/libraries/library.h"

/*
 * The call that this thread serves, for the handler to charge memory to, or to explain. If the
 * handler then gives its library's status for no memory or no support, the guest's user gets the
 * line.
 */
struct call *library_job_call(void);

/* For a queued call: the driver's stream that it goes into. */
CUstream library_call_stream(void);

/*
 * Runs the routine for that call. Fails only if the handler has explained such a status, or the
 * software device has said what it lacks.
 */
CUresult library_serve(struct call *call, struct routine routine, const uint64_t *words,
                       int32_t *status);
