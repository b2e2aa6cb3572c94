#include "host/daemon/workers/workers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/settings.h"
#include "base/switches.h"
#include "channel/grant.h"
#include "host/daemon/admission/admission.h"
#include "host/daemon/core/children.h"
#include "host/daemon/core/confinement.h"
#include "host/daemon/policy/audit.h"
#include "host/daemon/policy/placement.h"
#include "host/daemon/policy/worker_ram.h"
#include "host/daemon/workers/ready.h"
#include "host/launch.h"
#include "link/pci/pace.h"

static char program[PATH_MAX];
static const char *backend_name;
static struct throttle log_throttle;

/* A worker could only say that its driver did not start. */
static bool variables_are_sound(const char *backend, struct error *error)
{
    unsigned shortcuts;
    return shortcuts_parse(getenv("VGPU_DISABLE"), &shortcuts, error) &&
           (!strcmp(backend, "nvidia") ||
            settings_for_software(&(struct software_settings){0}, error));
}

bool workers_init(const char *backend, struct backend_choice *choice, struct error *error)
{
    log_throttle = LOG_THROTTLE;
    /* So that ordinals are nvidia-smi's. The driver would put the fastest GPU first. */
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 0);
    if (!variables_are_sound(backend, error) ||
        !path_beside_program("../lib/vgpu/host/vgpu-worker", program, error) ||
        !probe_backends(program, backend, choice, error))
        return false;
    backend_name = choice->name;
    host_gpus = choice->gpus;
    worker_ram_init(choice->worker_ram);
    audit_init(program, backend_name);
    return true;
}

static pid_t start_confined(const struct account *account, uint64_t gpus, struct child_plan *plan,
                            struct error *error)
{
    if (!confinement_of_worker(account, backend_name, &plan->sandbox, error))
        return -1;
    confinement_to_gpus(plan, &host_gpus, gpus);
    return child_start(plan, error);
}

static pid_t start_serving(struct account *owner, int socket, pid_t relay,
                           const struct region *region, unsigned flags, struct error *error)
{
    uint64_t gpus;
    if (!admission_allows(owner, &gpus, error))
        return admission_is_full(owner) ? 0 : -1;
    int bell;
    struct worker *worker = account_add_worker(owner, &bell, error);
    if (!worker)
        return -1;
    char entry[16], flags_text[16], offset[24], size[24];
    snprintf(entry, sizeof entry, "%u", worker->index);
    snprintf(flags_text, sizeof flags_text, "%u", flags);
    snprintf(offset, sizeof offset, "%" PRIu64, region->offset);
    snprintf(size, sizeof size, "%" PRIu64, region->size);
    const char *argv[] = {"vgpu-worker", "serve", backend_name, entry,
                          flags_text,    offset,  size,         NULL};
    struct child_plan plan = {
        .role = "worker",
        .program = program,
        .argv = argv,
        .fds = {{socket, WORKER_SOCKET_FD},
                {region->fd, WORKER_REGION_FD},
                {owner->ledger_fd, WORKER_LEDGER_FD},
                {owner->rules_fd, WORKER_RULES_FD},
                {bell, WORKER_BELL_FD}},
        .fd_count = 5,
        .owner = owner,
    };
    placement_assign(worker, gpus);
    pid_t pid = ready_take(owner, gpus, &plan);
    if (!pid)
        pid = start_confined(owner, gpus, &plan, error);
    close(bell);
    worker->pid = pid;
    worker->relay = relay;
    worker->entry->worker_pid = pid;
    if (pid < 0)
        account_drop_worker(worker);
    return pid;
}

pid_t worker_start(void *account, int socket, const struct region *region, unsigned flags,
                   struct error *error)
{
    return start_serving(account, socket, 0, region, flags, error);
}

bool worker_grant(struct account *account, int socket, pid_t relay)
{
    /* With zero-copy switched off in vgpud, channels behave like those that cross a network. */
    unsigned flags =
        relay || shortcut_disabled_here(SHORTCUT_ZERO_COPY) ? CHANNEL_PRIVATE_ARENA : 0;
    struct error error;
    struct region region;
    bool created = region_create(&region, CHANNEL_SPARSE_REGION, &error);
    bool started = created && start_serving(account, socket, relay, &region, flags, &error) > 0;
    if (started) {
        grant_send(socket, &region, flags, NULL);
    } else {
        if (throttle_allows(&log_throttle, clock_now()))
            log_line("vgpud", "%s", error.text);
        grant_refuse(socket, error.text);
    }
    if (created)
        close(region.fd);
    return started;
}

bool worker_foresee(const struct account *account, uint64_t *gpus)
{
    struct error unused;
    return !*account->quarantine.reason && placement_choose(account, gpus, &unused);
}

pid_t worker_start_waiting(const struct account *account, uint64_t gpus, int socket)
{
    char link[PATH_MAX + 16];
    snprintf(link, sizeof link, "%.*s/vgpu-ready", (int)(strrchr(program, '/') - program), program);
    const char *argv[] = {"vgpu-ready", "wait", backend_name, NULL};
    struct child_plan plan = {.role = "worker", .program = link, .argv = argv, .owner = account};
    /* This keeps the numbers free for the descriptors that the handover brings. */
    for (; plan.fd_count < COUNT_OF(plan.fds); plan.fd_count++)
        plan.fds[plan.fd_count] = (struct redirection){socket, WORKER_SOCKET_FD + plan.fd_count};
    struct error unused;
    return start_confined(account, gpus, &plan, &unused);
}
