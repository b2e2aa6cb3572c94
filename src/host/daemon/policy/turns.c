#include "host/daemon/policy/turns.h"

#include "host/daemon/core/timers.h"

/* A tenant that pauses for less than this keeps up to as much credit. Any other gets one turn's. */
#define MEMORY (100 * MILLISECOND)
/* What a ceiling lets a tenant save up, which covers the turns that it waits out. */
#define LARGEST_ALLOWANCE (2 * TURN)
/* A step that is this late finds that the host was paused, which is no tenant's doing. */
#define STANDSTILL (2 * SECOND)

static double greater(double a, double b)
{
    return a > b ? a : b;
}

void turns_init(struct turns *turns)
{
    *turns = (struct turns){.due = NEVER};
    list_init(&turns->shares);
}

static void allow(struct share *share, uint64_t elapsed, uint64_t used)
{
    share->allowance += (double)(elapsed * share->ceiling) / 100 - (double)used;
    if (!share->ceiling || share->allowance > (double)LARGEST_ALLOWANCE)
        share->allowance = share->ceiling ? (double)LARGEST_ALLOWANCE : 0;
}

void turns_join(struct turns *turns, struct share *share)
{
    if (!share->joined || share->resting)
        list_append(&turns->shares, &share->link);
    if (share->resting)
        allow(share, turns->last_step - share->rested_at, 0);
    turns->joined += !share->joined;
    share->joined = true;
    share->resting = false;
}

bool turns_rest(struct turns *turns, struct share *share)
{
    if (share->waiting || share->active || share->contending || share->running ||
        share == turns->holder || turns->joined == 1)
        return false;
    list_remove(&share->link);
    share->resting = true;
    share->rested_at = turns->last_step;
    return true;
}

void turns_leave(struct turns *turns, struct share *share)
{
    if (!share->joined)
        return;
    list_remove(&share->link);
    turns->joined--;
    share->joined = share->resting = share->contending = share->preempted = false;
    share->running = 0;
    share->gate = GATE_CLOSED;
    if (turns->holder == share)
        turns->holder = NULL;
}

/* The driver gives each context an even slice, so work that overlaps splits the time by workers. */
static void charge(struct turns *turns, uint64_t elapsed)
{
    unsigned running = 0;
    FOR_EACH (struct share, share, &turns->shares)
        running += share->running;
    FOR_EACH (struct share, share, &turns->shares) {
        uint64_t part = turns->timed && running ? elapsed * share->running / running : 0;
        share->charged += part;
        share->virtual_time += (double)part / (double)share->weight;
        allow(share, elapsed, part);
    }
}

/* Time that nobody competed for costs nothing, but it does pay off the others' debts. */
static void pass_time(struct turns *turns, uint64_t elapsed)
{
    if (turns->timed || !turns->holder)
        return;
    double advance = (double)elapsed / (double)turns->holder->weight;
    turns->holder->virtual_time += advance;
    turns->floor += advance;
}

static bool is_over_ceiling(const struct share *share)
{
    return share->allowance < 0;
}

static struct share *most_owed(const struct turns *turns)
{
    struct share *best = NULL;
    FOR_EACH (struct share, share, &turns->shares)
        if (share->contending && (!best || share->virtual_time < best->virtual_time))
            best = share;
    return best;
}

/* An idle tenant's share has gone to the others, so it comes back with little credit. */
static void note_contenders(struct turns *turns, uint64_t now)
{
    const struct share *best = most_owed(turns);
    double front = best ? best->virtual_time : turns->floor;
    turns->floor = greater(turns->floor, front);
    FOR_EACH (struct share, share, &turns->shares) {
        bool contending = (share->waiting || share->active) && !is_over_ceiling(share);
        double weight = (double)share->weight;
        if (contending && !share->contending) {
            double least = turns->floor - (double)MEMORY / weight;
            if (!share->left_at || now - share->left_at > MEMORY)
                least = greater(least, front - (double)TURN / weight);
            share->virtual_time = greater(share->virtual_time, least);
        }
        if (share->contending && !contending)
            share->left_at = now;
        share->contending = contending;
    }
}

static uint64_t end_of_turn(const struct turns *turns, const struct share *next)
{
    bool is_back = next && next != turns->holder && !next->preempted;
    return turns->turn_began + (is_back ? SHORTEST_TURN : TURN);
}

static uint64_t close_gate(struct turns *turns, uint64_t now)
{
    struct share *holder = turns->holder;
    holder->gate = GATE_CLOSED;
    holder->closed_at = now;
    holder->preempted = holder->waiting || holder->active;
    turns->holder = NULL;
    return now;
}

static uint64_t continue_turn(struct turns *turns, uint64_t now)
{
    struct share *holder = turns->holder;
    const struct share *next = most_owed(turns);
    holder->gate = GATE_TURN;
    /* With nobody else asking, an idle holder need not ask again. */
    if (!holder->waiting && !holder->active)
        return next || holder->ceiling ? close_gate(turns, now) : NEVER;
    if (now >= end_of_turn(turns, next)) {
        if (next != holder)
            return close_gate(turns, now);
        turns->turn_began = now;
    }
    return turns->timed ? end_of_turn(turns, next) : NEVER;
}

static uint64_t begin_turn(struct turns *turns, uint64_t now)
{
    struct share *next = most_owed(turns);
    if (!next)
        return NEVER;
    FOR_EACH (const struct share, share, &turns->shares)
        if (share != next && share->active && now < share->closed_at + PATIENCE)
            return share->closed_at + PATIENCE;
    turns->holder = next;
    turns->turn_began = now;
    next->gate = GATE_TURN;
    return turns->timed ? now + TURN : NEVER;
}

static uint64_t move_gates(struct turns *turns, uint64_t now)
{
    struct share *first = CONTAINER_OF(turns->shares.next, struct share, link);
    if (turns->joined == 1 && !first->ceiling) {
        turns->holder = first;
        first->gate = GATE_FREE;
        return NEVER;
    }
    return turns->holder ? continue_turn(turns, now) : begin_turn(turns, now);
}

static bool needs_timing(const struct turns *turns)
{
    unsigned asking = 0;
    FOR_EACH (const struct share, share, &turns->shares)
        if ((share->waiting || share->active) && (share->ceiling || ++asking > 1))
            return true;
    return false;
}

uint64_t turns_step(struct turns *turns, uint64_t now)
{
    uint64_t elapsed = turns->last_step ? now - turns->last_step : 0;
    if (now > turns->due && now - turns->due > STANDSTILL)
        elapsed = min_u64(elapsed, TURN);
    turns->due = NEVER;
    charge(turns, elapsed);
    pass_time(turns, elapsed);
    turns->last_step = now;
    turns->timed = needs_timing(turns);
    if (list_empty(&turns->shares))
        return NEVER;
    note_contenders(turns, now);
    uint64_t due = move_gates(turns, now);
    FOR_EACH (struct share, share, &turns->shares) {
        share->running = share->active ? share->active : share == turns->holder;
        if (share->waiting && is_over_ceiling(share))
            due = min_u64(due,
                          now + 1 + (uint64_t)(-share->allowance * 100 / (double)share->ceiling));
    }
    return turns->due = due;
}
