/* What the handler of a library's own call may ask of the job that runs it. */
#pragma once

#include "host/worker/core/call.h"

/*
 * The call that this thread serves, for the handler to charge memory to. If a quota refuses, and
 * the handler gives its library's status for that, the guest's user gets the quota's line.
 */
struct call *library_job_call(void);
