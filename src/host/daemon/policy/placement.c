#include "host/daemon/policy/placement.h"

_Static_assert((int)MOST_CHOSEN_GPUS == (int)MOST_GPUS, "a set of GPUs is one 64-bit word");

struct host_gpus host_gpus;

struct load {
    uint64_t weight; /* of the tenants that are on it */
    uint64_t memory; /* that they have or have been promised */
};

/* A tenant that sees several GPUs is on those that it uses. Its ledger is believed no further. */
static struct load load_of_account(const struct account *account, unsigned gpu)
{
    uint64_t bit = UINT64_C(1) << gpu;
    bool present = false;
    FOR_EACH (struct worker, worker, &account->workers)
        present |= worker->gpus == bit || (worker->gpus & bit && worker->entry->demand[gpu]);
    uint64_t quota = account->limits.memory, size = host_gpus.at[gpu].memory;
    uint64_t memory = quota ? quota : account_memory(account, gpu);
    return present ? (struct load){account->limits.weight, min_u64(memory, size)}
                   : (struct load){0};
}

static struct load load_of(unsigned gpu)
{
    struct load total = {0};
    FOR_EACH (struct account, account, &accounts) {
        struct load load = load_of_account(account, gpu);
        total.weight += load.weight;
        total.memory += load.memory;
    }
    return total;
}

struct candidate {
    bool fits; /* the tenant's quota, beside what the others may take */
    uint64_t weight;
    int64_t room;
};

static bool is_better(struct candidate one, struct candidate other)
{
    if (one.fits != other.fits)
        return one.fits;
    return one.weight != other.weight ? one.weight < other.weight : one.room > other.room;
}

static uint64_t least_loaded(uint64_t pool, uint64_t quota)
{
    uint64_t chosen = 0;
    struct candidate best = {0};
    for (unsigned gpu = 0; gpu < host_gpus.count; gpu++) {
        if (!(pool >> gpu & 1))
            continue;
        struct load load = load_of(gpu);
        int64_t room = (int64_t)host_gpus.at[gpu].memory - (int64_t)load.memory;
        struct candidate candidate = {room > 0 && (uint64_t)room >= quota, load.weight, room};
        if (!chosen || is_better(candidate, best)) {
            chosen = UINT64_C(1) << gpu;
            best = candidate;
        }
    }
    return chosen;
}

bool placement_choose(const struct account *account, uint64_t *gpus, struct error *error)
{
    if (!gpu_choice_resolve(&account->gpus, &host_gpus, gpus, error))
        return false;
    if (!account->gpus.is_pool)
        return true;
    FOR_EACH (struct worker, worker, &account->workers) {
        if (__builtin_popcountll(worker->gpus) == 1 && worker->gpus & *gpus) {
            *gpus = worker->gpus;
            return true;
        }
    }
    *gpus = least_loaded(*gpus, account->limits.memory);
    return true;
}
