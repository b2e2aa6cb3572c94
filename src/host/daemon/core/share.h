/* What an account holds for the turns on one GPU; see policy/turns.h. */
#pragma once

#include "base/list.h"
#include "host/ledger.h"

/* One tenant on one GPU. It starts zeroed, and keeps its debts while it is away. */
struct share {
    struct list link;
    bool joined, resting;

    /* From the caller. */
    uint64_t weight, ceiling;
    bool waiting;
    unsigned active; /* workers with work on the GPU */

    /* For the caller. */
    enum gate gate;
    uint64_t charged; /* for it to take; it grows only while turns are timed */

    double virtual_time; /* time charged, over the weight */
    double allowance;    /* the time that its ceiling leaves it */
    unsigned running;    /* its part in the GPU since the last step */
    bool contending, preempted;
    uint64_t closed_at, left_at, rested_at;
};
