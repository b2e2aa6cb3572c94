/* What runs around each driver function: it takes the session's lock, and gives it back. */
#pragma once

#include "guest/core/backpressure.h"
#include "guest/core/session.h"

/* Takes the lock once connected, unless this thread or process may not call CUDA. */
CUresult enter_session(void);

/* The same, once cuInit has succeeded. */
CUresult enter_query(void);

/* The same, but refuses after a fault. */
CUresult enter_api(void);

/* For a thread that runs host functions, which may not call CUDA. */
void entry_forbid_this_thread(void);

static inline CUresult leave(CUresult status)
{
    if (atomic_load_explicit(&full_streams, memory_order_relaxed))
        backpressure_await_room();
    session_unlock();
    return status;
}
