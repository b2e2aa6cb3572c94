/* What runs around each driver function: implementations hold the session's lock throughout. */
#pragma once

#include "guest/core/backpressure.h"
#include "guest/core/session.h"
#include "guest/extension.h"
#include "implemented.h"
#include "protocol/extension.h"

/* Takes the lock, once cuInit has succeeded. */
CUresult enter_query(void);

/* The same, but refuses after a fault. */
CUresult enter_api(void);

static inline CUresult leave(CUresult status)
{
    if (atomic_load_explicit(&full_streams, memory_order_relaxed))
        backpressure_await_room();
    session_unlock();
    return status;
}

static inline CUresult refuse(CUresult status)
{
    return status;
}
