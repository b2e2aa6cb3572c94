/* Time on the link: how long the peer has been silent, and how often something may happen. */
#pragma once

#include "base/clock.h"
#include "base/util.h"

/* The agent's, when idle. Under emulation each wake-up costs the host over a millisecond. */
#define HEARTBEAT (750 * MILLISECOND)
/* After this, programs are told that the host is silent. The agent notices a heartbeat late. */
#define LONG_SILENCE (3 * SECOND)
/* Only for a VM of which the host cannot tell whether it still maps the file. */
#define LONGEST_UNSEEN_SILENCE (600 * SECOND)

/* Starts zeroed. */
struct pulse {
    uint64_t beat, checked, silence;
};

/* Takes the peer's counter, or the last one again if its board could not be read. */
void pulse_check(struct pulse *pulse, uint64_t beat, uint64_t now);

/* Allows a burst of events, and then one in each interval. */
struct throttle {
    uint64_t interval, burst;
    uint64_t paid_until;
};

#define LOG_THROTTLE ((struct throttle){.interval = 5 * SECOND, .burst = 20})

/* Counts the event if it is allowed. */
bool throttle_allows(struct throttle *throttle, uint64_t now);
