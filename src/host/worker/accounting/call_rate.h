/* Holds all of a tenant's workers, together, to its call rate. It slows calls, and fails none. */
#pragma once

#include "host/worker/core/tenant.h"

void call_rate_wait(void (*meanwhile)(void));

/* The dispatcher calls it before each command, with what it must do before each nap. */
static inline void call_rate_obey(void (*meanwhile)(void))
{
    if (atomic_load_explicit(&tenant.rules->calls_per_second, memory_order_relaxed))
        call_rate_wait(meanwhile);
}
