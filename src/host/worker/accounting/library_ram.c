#include "host/worker/accounting/library_ram.h"

#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/resident.h"
#include "host/worker/accounting/quota.h"
#include "host/worker/core/tenant.h"

/* A worker's own heap and stacks come and go by less than this. */
#define UNCHARGED (16 * MIB)
/* Loading a library's kernels takes longer. */
#define FRESH_FOR (20 * MILLISECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct charge charge;
static uint64_t before_libraries;
static _Atomic uint64_t measured_at;
static atomic_bool is_overdrawn; /* the charge has grown past the quota */

static uint64_t less(uint64_t whole, uint64_t part)
{
    return whole - min_u64(whole, part);
}

/* Pinned memory is shared, so it is not among the worker's own. */
static uint64_t beyond_other_charges(void)
{
    uint64_t others = less(tenant.entry->host_memory, tenant.entry->pinned_memory + charge.size);
    return less(resident_read(getpid()).own, others);
}

static uint64_t amount_due(void)
{
    return tenant.rules->host_memory ? less(beyond_other_charges(), before_libraries + UNCHARGED)
                                     : 0;
}

void library_ram_begin(void)
{
    pthread_mutex_lock(&lock);
    if (!before_libraries)
        before_libraries = beyond_other_charges();
    pthread_mutex_unlock(&lock);
}

/* The charge is forced, as the memory has been taken. False if it has just grown past the quota. */
static bool settle(void)
{
    pthread_mutex_lock(&lock);
    uint64_t before = charge.size;
    charge_force(&charge, amount_due());
    if (charge.size && quota_host_overdraft()) {
        malloc_trim(0);
        charge_force(&charge, amount_due());
    }
    bool is_over = charge.size && quota_host_overdraft(), has_grown = charge.size > before;
    is_overdrawn = is_over && (is_overdrawn || has_grown);
    measured_at = clock_now();
    pthread_mutex_unlock(&lock);
    return !(is_over && has_grown);
}

static CUresult refuse(struct call *call, const char *title)
{
    return call_fail(call, CUDA_ERROR_OUT_OF_MEMORY,
                     "out of memory: %s needs more of the host's RAM, and this tenant's programs "
                     "share a quota of %s of host memory. Use less, or raise it on the host with "
                     "\"vgpu tenant set %s --host-memory SIZE\".",
                     title, size_format(tenant.rules->host_memory).text, tenant.rules->tenant);
}

CUresult library_ram_check(struct call *call, const char *title)
{
    if (is_overdrawn)
        settle();
    return is_overdrawn ? refuse(call, title) : CUDA_SUCCESS;
}

CUresult library_ram_admit(struct call *call, const char *title)
{
    return settle() ? CUDA_SUCCESS : refuse(call, title);
}

void library_ram_update(void)
{
    settle();
}

void library_ram_refresh(void)
{
    if (tenant.rules->host_memory && clock_now() > measured_at + FRESH_FOR)
        settle();
}
