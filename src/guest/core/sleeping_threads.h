/*
 * The threads that sleep while another reads the replies. Each is woken for its own news alone, or
 * to take over the reading, so that a reply costs the same however many wait.
 */
#pragma once

#include <stdatomic.h>

#include "base/util.h"

struct waiter {
    const atomic_bool *flag; /* that it waits for */
    bool is_listener;        /* any message may set its flag, and not only the reply to a call */
    uint64_t arrival;        /* larger for a later one, and never 0 once it sleeps */
};

/* Returns at once if its flag is set, or if is_covered finds that nobody would read for it. */
void sleepers_join(const struct waiter *waiter, bool (*is_covered)(const struct waiter *));

unsigned sleepers_count(void);

/* After the flag has been set. It need no longer exist. */
void sleepers_wake_for(const atomic_bool *flag);

/* Those whose flags are set. */
void sleepers_wake_listeners(void);

void sleepers_wake_latest(void);

/* In a forked child, or before there are any. */
void sleepers_forget(void);
