#include "host/daemon/admin/live_usage.h"

#include "base/text.h"
#include "host/daemon/admin/served_tenants.h"
#include "host/daemon/policy/placement.h"

static json_t *describe_account(const struct account *account)
{
    json_t *programs = json_array(), *gpus = json_array(), *gpu_memory = json_array();
    json_int_t memory = 0;
    uint64_t seen = 0;
    FOR_EACH (struct worker, worker, &account->workers) {
        seen |= worker->gpus;
        json_array_append_new(programs,
                              json_pack("{sI si}", "pid", (json_int_t)worker->entry->guest_pid,
                                        "worker", worker->pid));
    }
    for (unsigned gpu = 0; gpu < host_gpus.count; gpu++) {
        if (!(seen >> gpu & 1))
            continue;
        json_int_t here = (json_int_t)account_memory(account, gpu);
        json_array_append_new(gpus, json_integer(gpu));
        json_array_append_new(gpu_memory, json_integer(here));
        memory += here;
    }
    return json_pack("{sI sI sI so so so}", "processes", (json_int_t)account_processes(account),
                     "memory", memory, "host_memory", (json_int_t)account_host_memory(account),
                     "gpus", gpus, "gpu_memory", gpu_memory, "programs", programs);
}

json_t *live_usage_describe(void)
{
    json_t *listen = json_array(), *tenants = json_object();
    for (size_t i = 0; tenants_own_address(i); i++)
        json_array_append_new(listen, json_string(path_as_utf8(tenants_own_address(i)).text));
    json_t *quarantines = json_object();
    FOR_EACH (struct account, account, &accounts) {
        const struct quarantine *quarantine = &account->quarantine;
        json_object_set_new(tenants, account->key.tenant, describe_account(account));
        if (timer_is_set(&quarantine->lift))
            json_object_set_new(quarantines, account->key.tenant,
                                json_pack("{ss sI}", "reason", quarantine->reason, "ends",
                                          (json_int_t)quarantine->lifts_on));
    }
    return json_pack("{so so so}", "listen", listen, "tenants", tenants, "quarantines",
                     quarantines);
}
