/* Things to do at a set time. Timers are embedded in their owners, so setting one cannot fail. */
#pragma once

#include <stdint.h>

#include "base/clock.h"
#include "base/list.h"

#define NEVER UINT64_MAX
/* As soon as the event in hand has been served. */
#define SOON 0

/* A zeroed one is not set. Cancel it before it is freed or overwritten. */
struct timer {
    struct list link;
    uint64_t due;
    void (*expired)(struct timer *timer); /* NULL unless it is set */
};

/* It expires once, by clock_now(). This replaces any earlier setting, and NEVER cancels it. */
void timer_set(struct timer *timer, uint64_t due, void (*expired)(struct timer *timer));

/* Harmless if it is not set. */
void timer_cancel(struct timer *timer);

static inline bool timer_is_set(const struct timer *timer)
{
    return timer->expired;
}

/* For the loop: when the first is due, or NEVER. */
uint64_t timers_next(void);

/* Runs those that are due, in order. Each may set, cancel or free any timer. */
void timers_run(void);
