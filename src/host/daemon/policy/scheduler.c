#include "host/daemon/policy/scheduler.h"

#include <sys/socket.h>

#include "host/daemon/policy/placement.h"
#include "host/daemon/policy/turns.h"

/* Workers report their time in lumps, which may be this late. */
#define REPORTING_LAG (200 * MILLISECOND)

static struct turns gpus[MOST_GPUS];
static unsigned gpus_in_use; /* one past the highest that has had a tenant */
static struct list active = {&active, &active};
static struct timer step_timer;

static struct account *account_at(struct list *link)
{
    return CONTAINER_OF(link, struct account, active_link);
}

static void update_when_due(struct timer *timer)
{
    (void)timer;
    scheduler_update();
}

void scheduler_notice(struct account *account)
{
    if (list_empty(&account->active_link))
        list_append(&active, &account->active_link);
    timer_set(&step_timer, SOON, update_when_due);
}

static struct turns *turns_on(unsigned gpu)
{
    for (; gpus_in_use <= gpu; gpus_in_use++)
        turns_init(&gpus[gpus_in_use]);
    return &gpus[gpu];
}

/* The time that the worker has reported since the last look, however untrue. */
static uint64_t take_report(struct worker *worker, unsigned gpu)
{
    uint64_t seen = worker->busy_time[gpu];
    worker->busy_time[gpu] = worker->entry->busy_time[gpu];
    return worker->busy_time[gpu] > seen ? min_u64(worker->busy_time[gpu] - seen, 1000000 * SECOND)
                                         : 0;
}

/* While turns are not timed, the workers' word is all there is, up to the time that has passed. */
static void count_reported_time(struct account *account, unsigned gpu, uint64_t reported,
                                uint64_t now)
{
    const struct turns *turns = &gpus[gpu];
    if (turns->timed || !turns->last_step)
        return;
    uint64_t *unclaimed = &account->on_gpu[gpu].unclaimed;
    *unclaimed = min_u64(*unclaimed, REPORTING_LAG) + now - turns->last_step;
    reported = min_u64(reported, *unclaimed);
    *unclaimed -= reported;
    account->device_time += reported;
}

/* False if it wants nothing there, and would ring before it did. */
static bool read_demand(struct account *account, unsigned gpu, uint64_t now)
{
    struct share *share = &account->on_gpu[gpu].share;
    unsigned demands = 0;
    uint64_t reported = 0;
    share->active = 0;
    FOR_EACH (struct worker, worker, &account->workers) {
        /* Pairs with publish() in worker/accounting/meter.c: it sees our closed gate, or we see its
         * work. */
        uint8_t demand = worker->entry->demand[gpu];
        demands |= demand;
        share->active += (demand & DEMAND_ACTIVE) != 0;
        reported += share->joined || demand ? take_report(worker, gpu) : 0;
    }
    if (!demands && !share->joined)
        return false;
    struct turns *turns = turns_on(gpu);
    count_reported_time(account, gpu, reported, now);
    share->waiting = demands & DEMAND_WAITING;
    share->weight = account->limits.weight;
    share->ceiling = account->limits.ceiling < 100 ? account->limits.ceiling : 0;
    if (demands)
        turns_join(turns, share);
    else
        turns_leave(turns, share);
    return account->rules->gates[gpu] != GATE_CLOSED || (demands && !turns_rest(turns, share));
}

static bool asks(const struct share *share)
{
    return share->joined && (share->waiting || share->active);
}

static void note_contention(struct account *account, unsigned gpu, unsigned asking, uint64_t now)
{
    bool is_contended = asking > asks(&account->on_gpu[gpu].share);
    account->rules->is_contended[gpu] = is_contended;
    FOR_EACH (struct worker, worker, &account->workers)
        if (is_contended && worker->entry->demand[gpu] & DEMAND_ACTIVE)
            worker->contended_at = now;
}

static void apply_gate(struct account *account, unsigned gpu)
{
    struct share *share = &account->on_gpu[gpu].share;
    account->device_time += share->charged;
    share->charged = 0;
    if (account->rules->gates[gpu] == share->gate)
        return;
    account->rules->gates[gpu] = share->gate;
    FOR_EACH (const struct worker, worker, &account->workers)
        if (share->gate != GATE_CLOSED && worker->entry->demand[gpu] & DEMAND_WAITING)
            send(worker->bell.fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void read_demands(uint64_t now)
{
    for (struct list *link = active.next, *next; link != &active; link = next) {
        next = link->next;
        bool is_active = false;
        for (unsigned gpu = 0; gpu < host_gpus.count; gpu++)
            is_active |= read_demand(account_at(link), gpu, now);
        if (!is_active)
            list_remove(link);
    }
}

static uint64_t step(uint64_t now)
{
    read_demands(now);
    uint64_t due = NEVER;
    for (unsigned gpu = 0; gpu < gpus_in_use; gpu++) {
        due = min_u64(due, turns_step(&gpus[gpu], now));
        unsigned asking = 0;
        FOR_EACH (const struct share, share, &gpus[gpu].shares)
            asking += asks(share);
        for (struct list *link = active.next; link != &active; link = link->next) {
            note_contention(account_at(link), gpu, asking, now);
            apply_gate(account_at(link), gpu);
        }
    }
    return due;
}

void scheduler_update(void)
{
    uint64_t now = clock_now(), due = step(now);
    timer_set(&step_timer, due > now ? due : step(now), update_when_due);
}

void scheduler_forget(struct account *account)
{
    list_remove(&account->active_link);
    for (unsigned gpu = 0; gpu < gpus_in_use; gpu++)
        turns_leave(&gpus[gpu], &account->on_gpu[gpu].share);
    timer_set(&step_timer, SOON, update_when_due);
}
