#include "host/daemon/core/timers.h"

#include "base/util.h"

static struct list timers = {&timers, &timers}; /* the earliest first */

static struct timer *timer_at(struct list *link)
{
    return CONTAINER_OF(link, struct timer, link);
}

void timer_set(struct timer *timer, uint64_t due, void (*expired)(struct timer *timer))
{
    timer_cancel(timer);
    if (due == NEVER)
        return;
    /* Never in the past, so that one that keeps setting itself cannot starve the descriptors. */
    *timer = (struct timer){.due = max_u64(due, clock_now()), .expired = expired};
    struct list *later = timers.next;
    while (later != &timers && timer_at(later)->due <= timer->due)
        later = later->next;
    list_append(later, &timer->link);
}

void timer_cancel(struct timer *timer)
{
    if (timer_is_set(timer))
        list_remove(&timer->link);
    timer->expired = NULL;
}

uint64_t timers_next(void)
{
    return list_empty(&timers) ? NEVER : timer_at(timers.next)->due;
}

void timers_run(void)
{
    for (uint64_t now = clock_now(); timers_next() < now;) {
        struct timer *timer = timer_at(timers.next);
        void (*expired)(struct timer *) = timer->expired;
        timer_cancel(timer);
        expired(timer);
    }
}
