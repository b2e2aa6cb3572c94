#include "link/stream/patience.h"

#include <poll.h>

#define STEP (100 * MILLISECOND)

uint64_t patience_left(const struct patience *patience)
{
    return patience->length - min_u64(patience->used, patience->length);
}

bool patience_wait_up_to(struct patience *patience, uint64_t most, int fd, short events)
{
    for (uint64_t step; (step = min_u64(min_u64(patience_left(patience), most), STEP));) {
        uint64_t began = clock_now();
        struct timespec timeout = to_timespec(step);
        bool ready = ppoll(&(struct pollfd){fd, events, 0}, 1, &timeout, NULL) > 0;
        uint64_t watched = min_u64(clock_now() - began, step);
        most -= watched;
        patience->used += watched;
        if (patience->peer_is_at_work && patience->peer_is_at_work())
            patience->used = 0;
        if (ready)
            return true;
    }
    return false;
}

bool patience_wait(struct patience *patience, int fd, short events)
{
    return patience_wait_up_to(patience, UINT64_MAX, fd, events);
}
