#include "ordering.h"

void clock_join(struct clock *clock, const struct clock *other)
{
    for (int lane = 0; lane < LANES; lane++)
        if (other->places[lane] > clock->places[lane])
            clock->places[lane] = other->places[lane];
}

struct clock ordering_ahead_of(const struct ordering *ordering, int lane)
{
    struct clock ahead = ordering->lanes[lane];
    clock_join(&ahead, &ordering->host);
    if (lane >= FIRST_BLOCKING_LANE)
        clock_join(&ahead, &ordering->lanes[LANE_LEGACY]);
    for (int other = FIRST_BLOCKING_LANE; lane == LANE_LEGACY && other < LANES; other++)
        clock_join(&ahead, &ordering->lanes[other]);
    return ahead;
}

unsigned ordering_submit(struct ordering *ordering, int lane)
{
    ordering->lanes[lane] = ordering_ahead_of(ordering, lane);
    return ++ordering->lanes[lane].places[lane];
}

int racing_lane(const struct uses *uses, bool writing, const struct clock *clock)
{
    for (int lane = 0; lane < LANES; lane++)
        if (uses->writes.places[lane] > clock->places[lane] ||
            (writing && uses->reads.places[lane] > clock->places[lane]))
            return lane;
    return -1;
}
