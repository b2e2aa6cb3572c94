#include "guest/cuda/pinned/arena_loans.h"

#include <unistd.h>

#include "channel/grant.h"
#include "channel/loan.h"
#include "generated/remote.h"
#include "guest/core/claims.h"
#include "guest/core/session.h"

/* By place. One without a size is empty. */
static struct region units[MOST_LOANS];
static unsigned places_used;

static uint64_t address_of(unsigned place)
{
    return loan_address(&session.channel, session.arena, place);
}

/* An open descriptor would keep the unit from every other program. */
static void disown_in_child(void)
{
    for (unsigned place = 0; place < places_used; place++) {
        if (units[place].size)
            close(units[place].fd);
        units[place].size = 0;
    }
}

static bool ask_agent(struct loan_request request, struct region *unit)
{
    struct claim claim;
    claim_whole(&claim, &session.channel.socket);
    session_unlock();
    bool is_lent = grant_ask_about_loan(session.channel.socket, request, unit);
    session_lock();
    claim_end(&claim);
    return is_lent;
}

static void give_back(unsigned place, struct region unit)
{
    loan_unmap(address_of(place), loan_size(session.channel.region.size));
    units[place].size = 0;
    if (unit.fd >= 0)
        close(unit.fd);
    ask_agent((struct loan_request){LOAN_RETURN, place}, NULL);
}

static bool borrow(unsigned place)
{
    if (!places_used)
        pthread_atfork(NULL, NULL, disown_in_child);
    places_used = max_u64(places_used, place + 1);
    struct region unit;
    if (ask_agent((struct loan_request){LOAN_BORROW, place}, &unit) &&
        unit.size == loan_size(session.channel.region.size) && loan_map(&unit, address_of(place))) {
        units[place] = unit;
        return true;
    }
    /* It may have been lent, with no room here for its descriptor. */
    give_back(place, unit);
    return false;
}

bool loans_cover(uint64_t address, uint64_t size)
{
    struct places places = loan_places(&session.channel, session.arena, address, size);
    bool is_covered = true;
    for (unsigned place = places.first; is_covered && place < places.end; place++) {
        struct claim claim;
        claim_part(&claim, units, place, 1);
        is_covered = units[place].size || borrow(place);
        claim_end(&claim);
    }
    return is_covered;
}

static bool is_unused(unsigned place, const struct range_map *used)
{
    return units[place].size && !range_map_overlap(used, address_of(place), units[place].size);
}

void loans_return_unused(const struct range_map *used)
{
    for (unsigned place = 0; place < places_used; place++) {
        if (!is_unused(place, used))
            continue;
        struct claim claim;
        claim_part(&claim, units, place, 1);
        /* What the worker has not cleared is kept until this process ends, when vgpud clears it. */
        if (is_unused(place, used) &&
            remote_loan_return(&(struct loan_return_request){place}) == CUDA_SUCCESS)
            give_back(place, units[place]);
        claim_end(&claim);
    }
}

struct region loans_region_at(uint64_t address, uint64_t size)
{
    const struct channel *channel = &session.channel;
    struct region whole = {channel->region.fd, channel->region.offset + CHANNEL_ARENA_OFFSET,
                           channel_own_arena_size(channel)};
    uint64_t skipped = address - session.arena;
    if (skipped >= whole.size) {
        unsigned place = loan_places(channel, session.arena, address, 1).first;
        whole = units[place];
        skipped = address - address_of(place);
    }
    return (struct region){whole.fd, whole.offset + skipped, min_u64(size, whole.size - skipped)};
}
