#include "host/daemon/monitoring/snapshot.h"

#include "base/clock.h"
#include "host/daemon/policy/placement.h"
#include "host/daemon/policy/scheduler.h"

static const char *device_name;
static uint64_t started;

void snapshots_init(const char *device)
{
    device_name = device;
    started = clock_now();
}

/* Takes over both, and gives NULL if either is. */
static json_t *appended(json_t *list, json_t *item)
{
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *read_limit(uint64_t limit)
{
    return limit ? json_integer((json_int_t)limit) : json_null();
}

static json_t *read_gpus(const struct account *account)
{
    json_t *gpus = json_array();
    for (unsigned gpu = 0; gpu < host_gpus.count; gpu++)
        gpus = appended(gpus, json_pack("{si sI}", "gpu", gpu, "memory_bytes",
                                        (json_int_t)account_memory(account, gpu)));
    return gpus;
}

static json_t *read_faults(const uint64_t faults[FAULT_KINDS])
{
    _Static_assert(FAULT_KINDS == 5, "each kind needs a name here");
    return json_pack("{sI sI sI sI}", "device", (json_int_t)faults[FAULT_DEVICE], "timeout",
                     (json_int_t)faults[FAULT_TIMEOUT], "protocol",
                     (json_int_t)faults[FAULT_PROTOCOL], "crash", (json_int_t)faults[FAULT_CRASH]);
}

static json_t *read_state(const struct account *account)
{
    const struct limits *limits = &account->limits;
    const char *reason = account->quarantine.reason;
    return json_pack("{ss si sI so so sI so so so}", "name", account->key.tenant, "processes",
                     (int)account_processes(account), "weight", (json_int_t)limits->weight, "gpus",
                     read_gpus(account), "memory_quota_bytes", read_limit(limits->memory),
                     "host_memory_bytes", (json_int_t)account_host_memory(account),
                     "host_memory_quota_bytes", read_limit(limits->host_memory), "faults",
                     read_faults(account->counters.faults), "quarantine",
                     *reason ? json_string(reason) : json_null());
}

static json_t *read_histogram(const struct histogram *histogram)
{
    json_t *counts = json_array();
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        counts = appended(counts, json_integer((json_int_t)histogram->counts[i]));
    return json_pack("{so sI}", "counts", counts, "sum", (json_int_t)histogram->sum);
}

static json_t *read_counters(const struct account *account)
{
    const struct counters *counters = &account->counters;
    return json_pack("{sI sI sI so so}", "calls", (json_int_t)counters->calls, "round_trips",
                     (json_int_t)counters->round_trips, "device_time",
                     (json_int_t)account->device_time, "queue_wait",
                     read_histogram(&counters->queue_wait), "call_latency",
                     read_histogram(&counters->call_latency));
}

json_t *snapshot_take(void)
{
    scheduler_update();
    uint64_t now = clock_now();
    json_t *tenants = json_array();
    FOR_EACH (struct account, account, &accounts) {
        FOR_EACH (struct worker, worker, &account->workers)
            counters_collect(&account->counters, &worker->mark, worker->entry, worker->fault, now);
        tenants =
            appended(tenants, json_pack("{sI so so}", "id", (json_int_t)account->id, "state",
                                        read_state(account), "counters", read_counters(account)));
    }
    return json_pack("{ss sI sI so}", "device", device_name, "started", (json_int_t)started, "time",
                     (json_int_t)now, "tenants", tenants);
}
