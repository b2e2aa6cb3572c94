/*
 * A described library's work in a stream. A call that is plainly good is queued. What a library
 * refuses differs by routine and by release, so any other call is doubtful: it waits for the status
 * that the host's library gives it, but not for the device.
 */
#pragma once

#include "guest/cuda/libraries/library.h"
#include "guest/cuda/libraries/object.h"

/* It may give up the lock. The status is the library's, if the call has waited for it. */
CUresult library_queue(const struct opened_library *library, const struct place *place,
                       const struct forwarded *request, int32_t *status);
