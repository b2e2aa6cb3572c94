#include "link/pci/pace.h"

void pulse_check(struct pulse *pulse, uint64_t beat, uint64_t now)
{
    /* If we were held up ourselves, the peer may have been too. */
    uint64_t watched = pulse->checked ? min_u64(now - pulse->checked, SECOND) : 0;
    *pulse = (struct pulse){beat, now, beat == pulse->beat ? pulse->silence + watched : 0};
}

bool throttle_allows(struct throttle *throttle, uint64_t now)
{
    uint64_t paid_until = max_u64(throttle->paid_until, now) + throttle->interval;
    if (paid_until - now > throttle->burst * throttle->interval)
        return false;
    throttle->paid_until = paid_until;
    return true;
}
