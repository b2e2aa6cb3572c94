/* What an agent tells the host of its machine, so that the host knows when that has restarted. */
#pragma once

#include "base/clock.h"

/* Each id is a digest, or 0 if the machine has none, or does not let this user read it. */
struct identity {
    uint64_t boot;
    uint64_t installation; /* from the machine id, or failing that the host name */
    uint64_t hardware;     /* from the firmware's UUID */
    uint64_t agent_age;    /* in nanoseconds, as the connection was made */
};

/* All but the age. */
struct identity identity_read(void);

/* Unlike clock_now, it goes on while the machine is suspended. */
static inline uint64_t clock_since_boot(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}
