#include "host/daemon/policy/worker_ram.h"

#include "base/clock.h"
#include "base/resident.h"
#include "channel/channel.h"

/* Many times what measuring one takes, so that a crowd's arrival keeps vgpud's cost linear. */
#define FRESH_FOR_EACH_WORKER MILLISECOND
/* The rings and the bulk area. Other shared pages are pinned, or a software device's memory. */
#define MOST_SHARED (CHANNEL_ARENA_OFFSET + CHANNEL_LARGEST_BULK_AREA)

static uint64_t least_ram;

void worker_ram_init(uint64_t least)
{
    least_ram = least;
}

static uint64_t less(uint64_t whole, uint64_t part)
{
    return whole - min_u64(whole, part);
}

/* Beyond what it is charged. A relay shares no pages but its worker's. */
static uint64_t measure(const struct worker *worker)
{
    struct resident resident = resident_read(worker->pid);
    uint64_t pinned = worker->entry->pinned_memory;
    uint64_t held = resident.own + min_u64(less(resident.shared, pinned), MOST_SHARED);
    uint64_t uncharged = less(held, less(worker->entry->host_memory, pinned));
    return max_u64(uncharged, least_ram) + HELD_ALLOWANCE +
           (worker->relay ? resident_read(worker->relay).own : 0);
}

uint64_t worker_ram_of_account(const struct account *account)
{
    uint64_t now = clock_now(), fresh_for = account_processes(account) * FRESH_FOR_EACH_WORKER;
    uint64_t bytes = account_host_memory(account);
    FOR_EACH (struct worker, worker, &account->workers) {
        if (now - worker->ram_measured_at > fresh_for) {
            worker->ram = measure(worker);
            worker->ram_measured_at = now;
        }
        bytes += worker->ram;
    }
    return bytes;
}
