#include "host/daemon/workers/workers.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/settings.h"
#include "base/switches.h"
#include "host/daemon/core/children.h"
#include "host/daemon/core/confinement.h"
#include "host/daemon/policy/audit.h"
#include "host/daemon/policy/gpu_identities.h"
#include "host/daemon/policy/placement.h"
#include "host/daemon/policy/quarantine.h"
#include "host/daemon/policy/scheduler.h"
#include "host/daemon/policy/worker_ram.h"
#include "host/daemon/workers/ready.h"
#include "host/launch.h"

static char program[PATH_MAX];
static const char *backend_name;

/* A worker could only say that its driver did not start. */
static bool variables_are_sound(const char *backend, struct error *error)
{
    unsigned shortcuts;
    return shortcuts_parse(getenv("VGPU_DISABLE"), &shortcuts, error) &&
           (!strcmp(backend, "nvidia") ||
            settings_for_software(&(struct software_settings){0}, error));
}

bool workers_init(const struct options *options, struct backend_choice *choice, struct error *error)
{
    /* So that ordinals are nvidia-smi's. The driver would put the fastest GPU first. */
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 0);
    if (!variables_are_sound(options->backend, error) ||
        !path_beside_program("../lib/vgpu/host/vgpu-worker", program, error) ||
        !probe_backends(program, options->backend, choice, error))
        return false;
    backend_name = choice->name;
    host_gpus = choice->gpus;
    worker_ram_init(choice->worker_ram);
    audit_init(program, backend_name);
    ready_init(options, program, backend_name);
    return true;
}

static void hear_bell(struct watch *bell)
{
    scheduler_notice(CONTAINER_OF(bell, struct worker, bell)->account);
    char rings[64];
    ssize_t heard = recv(bell->fd, rings, sizeof rings, MSG_DONTWAIT);
    if (heard == 0 || (heard < 0 && errno != EAGAIN))
        loop_close(bell);
}

/* Returns the worker's end, for the caller to close, or -1. */
static int make_bell(struct worker *worker, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        fail(error, "the host cannot prepare a worker: %s. %s", strerror(errno),
             remedy_for(errno, "Check its limits."));
        return -1;
    }
    worker->bell = (struct watch){ends[0], hear_bell};
    if (loop_add(&worker->bell, error))
        return ends[1];
    close(ends[1]);
    return -1;
}

static void drop(struct worker *worker)
{
    struct account *account = worker->account;
    if (worker->bell.fd >= 0)
        loop_close(&worker->bell);
    account_drop_worker(worker);
    scheduler_notice(account);
    audit_notice(account);
}

static pid_t start_process(const struct worker *worker, struct worker_channel channel, int bell,
                           struct error *error)
{
    struct account *owner = worker->account;
    const struct region *region = channel.region;
    char entry[16], flags_text[16], offset[24], size[24];
    snprintf(entry, sizeof entry, "%u", worker->index);
    snprintf(flags_text, sizeof flags_text, "%u", channel.flags);
    snprintf(offset, sizeof offset, "%" PRIu64, region->offset);
    snprintf(size, sizeof size, "%" PRIu64, region->size);
    const char *argv[] = {"vgpu-worker", "serve", backend_name, entry,
                          flags_text,    offset,  size,         NULL};
    struct child_plan plan = {
        .role = "worker",
        .program = program,
        .argv = argv,
        .fds = {{channel.socket, WORKER_SOCKET_FD},
                {region->fd, WORKER_REGION_FD},
                {owner->ledger_fd, WORKER_LEDGER_FD},
                {owner->rules_fd, WORKER_RULES_FD},
                {bell, WORKER_BELL_FD}},
        .fd_count = 5,
        .owner = owner,
    };
    pid_t pid = ready_take(owner, worker->gpus, &plan);
    return pid ? pid
               : confinement_start_worker(owner, backend_name, &host_gpus, worker->gpus, &plan,
                                          error);
}

pid_t worker_start(struct account *account, uint64_t gpus, struct worker_channel channel,
                   struct error *error)
{
    struct worker *worker = account_add_worker(account, error);
    if (!worker)
        return -1;
    worker->entry->gpus = worker->gpus = gpus;
    worker->relay = channel.relay;
    gpu_identities_cover(account, gpus);
    audit_notice(account);
    pid_t pid = -1;
    int bell = make_bell(worker, error);
    if (bell >= 0) {
        pid = start_process(worker, channel, bell, error);
        close(bell);
    }
    worker->entry->worker_pid = worker->pid = pid;
    if (pid < 0)
        drop(worker);
    return pid;
}

void workers_child_ended(pid_t pid, bool crashed)
{
    struct worker *worker = accounts_find_worker(pid);
    if (!worker)
        return;
    uint32_t reported = worker->entry->fault;
    if (!worker->fault)
        worker->fault = reported && reported < FAULT_KINDS ? reported
                        : crashed                          ? FAULT_CRASH
                                                           : FAULT_NONE;
    /* Its last kernel has run for all of the limit. */
    if (worker->fault == FAULT_TIMEOUT && worker->contended_at &&
        clock_now() - worker->contended_at < worker->account->limits.kernel_time + SECOND)
        worker->harm = "a kernel that overran its time limit while they had work";
    if (worker->fault)
        quarantine_note_fault(worker->account, worker->fault, worker->harm);
    /* The last of its device time is still in its entry. */
    scheduler_update();
    drop(worker);
}

void workers_forget(struct account *account)
{
    ready_forget(account);
    children_kill_owned(account);
    for (struct list *link; (link = list_pop(&account->workers));)
        drop(CONTAINER_OF(link, struct worker, link));
}
