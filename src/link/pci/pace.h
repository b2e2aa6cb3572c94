/* Time on the link: how long the peer has been silent, and how often something may happen. */
#pragma once

#include "base/clock.h"
#include "base/util.h"

/* The agent's, when idle. Under emulation each wake-up costs the host over a millisecond. */
#define HEARTBEAT (750 * MILLISECOND)
/* A loss is acted on within 5 s, with room to spare. The agent notices a heartbeat late. */
#define LONGEST_GUEST_SILENCE (4000 * MILLISECOND)
#define LONGEST_HOST_SILENCE (LONGEST_GUEST_SILENCE - HEARTBEAT)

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
