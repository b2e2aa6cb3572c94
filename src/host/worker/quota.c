#include "host/worker/quota.h"

#include <errno.h>
#include <fcntl.h>

#include "base/quantity.h"
#include "host/launch.h"
#include "host/worker/books.h"

/* Past any machine's memory, and small enough for sums not to overflow. */
#define LARGEST_CHARGE (GIB << 20)

static uint64_t created[MOST_GPUS];

static _Atomic uint64_t *figure_in(struct ledger_entry *entry, const struct charge *charge)
{
    return charge->kind == CHARGE_HOST ? &entry->host_memory
                                       : &entry->memory[books_gpu((unsigned)charge->device)];
}

static uint64_t quota_for(enum charge_kind kind)
{
    return kind == CHARGE_HOST ? books.rules->host_memory : books.rules->memory;
}

/* Of this charge's kind, and on its device. */
static uint64_t tenants_use(const struct charge *charge)
{
    uint64_t used = 0;
    for (uint32_t i = 0; i < books.rules->entries; i++)
        used += *figure_in(&books.ledger->entries[i], charge);
    return used;
}

/* The kernel lets go of it when a worker is killed. */
static void set_ledger_lock(short type)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_len = 1};
    while (fcntl(WORKER_LEDGER_FD, F_SETLKW, &lock) < 0 && errno == EINTR)
        continue;
}

void charge_force(struct charge *charge, uint64_t size)
{
    uint64_t change = size - charge->size;
    *figure_in(books.own, charge) += change;
    if (charge->kind == CHARGE_CREATED)
        created[charge->device] += change;
    charge->size = size;
}

CUresult charge_set(struct call *call, struct charge *charge, uint64_t size)
{
    if (size >= LARGEST_CHARGE)
        return CUDA_ERROR_OUT_OF_MEMORY;
    uint64_t quota = quota_for(charge->kind);
    if (!quota || size <= charge->size) {
        charge_force(charge, size);
        return CUDA_SUCCESS;
    }
    set_ledger_lock(F_WRLCK);
    bool fits = range_within(tenants_use(charge), size - charge->size, 0, quota);
    if (fits)
        charge_force(charge, size);
    set_ledger_lock(F_UNLCK);
    if (fits)
        return CUDA_SUCCESS;
    return call ? quota_refuse(call, charge->kind) : CUDA_ERROR_OUT_OF_MEMORY;
}

/* The guest prints a line once, so it holds no figure that changes from call to call. */
CUresult quota_refuse(struct call *call, enum charge_kind kind)
{
    bool on_host = kind == CHARGE_HOST;
    return call_fail(call, CUDA_ERROR_OUT_OF_MEMORY,
                     "out of memory: this tenant's programs share a quota of %s of %s memory. Use "
                     "less, or raise it on the host with \"vgpu tenant set NAME --%s SIZE\".",
                     size_format(quota_for(kind)).text, on_host ? "host" : "GPU",
                     on_host ? "host-memory" : "memory");
}

bool quota_is_set(void)
{
    return books.rules->memory;
}

uint64_t quota_created(CUdevice device)
{
    return created[device];
}

struct memory_view quota_view(CUdevice device, struct memory_view real)
{
    uint64_t quota = books.rules->memory;
    uint64_t total = quota ? min_u64(quota, real.total) : real.total;
    uint64_t used = min_u64(tenants_use(&(struct charge){CHARGE_DEVICE, device, 0}), total);
    /* A backend may show a confined worker only itself. */
    if (!quota)
        used = max_u64(used, real.used);
    return (struct memory_view){total, min_u64(total - used, real.free), used};
}
