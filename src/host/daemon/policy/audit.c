#include "host/daemon/policy/audit.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"
#include "host/daemon/core/children.h"
#include "host/daemon/core/confinement.h"
#include "host/daemon/policy/placement.h"
#include "host/launch.h"
#include "link/pci/pace.h"

#define INTERVAL (3 * SECOND)
#define LONGEST_AUDIT (60 * SECOND)
/* For what the driver adds to contexts unasked, which is charged only later. */
#define MOST_GROWTH GIB

static const char *worker_program, *backend_name;
static unsigned audited; /* accounts */
static pid_t auditor;
static int findings = -1;
static struct timer audit_timer;

void audit_init(const char *program, const char *backend)
{
    worker_program = program;
    backend_name = backend;
}

static void complain(const char *problem)
{
    static struct throttle log = {.interval = 600 * SECOND, .burst = 1};
    if (throttle_allows(&log, clock_now()))
        log_line("vgpud", "cannot audit the tenants' memory: %s", problem);
}

static void start_audit(void)
{
    char uuids[MOST_GPUS][UUID_TEXT_SIZE];
    const char *argv[3 + MOST_GPUS + 1] = {"vgpu-worker", "audit", backend_name};
    for (unsigned gpu = 0; gpu < host_gpus.count; gpu++) {
        uuid_format(host_gpus.at[gpu].identity.uuid, host_gpus.at[gpu].identity.is_mig, uuids[gpu]);
        argv[3 + gpu] = uuids[gpu];
    }
    findings = memfd_create("vgpu-audit", MFD_CLOEXEC);
    if (findings < 0) {
        complain(strerror(errno));
        return;
    }
    struct error error;
    struct child_plan plan = {.role = "audit",
                              .program = worker_program,
                              .argv = argv,
                              .fds = {{findings, AUDIT_FD}},
                              .fd_count = 1,
                              .sandbox = confinement_of_audit(backend_name)};
    auditor = child_start(&plan, &error);
    if (auditor > 0)
        return;
    complain(error.text);
    close(findings);
    auditor = 0;
}

static void audit_when_due(struct timer *timer)
{
    if (auditor) {
        complain("NVML does not answer. Check nvidia-smi.");
        child_kill(auditor);
    } else {
        start_audit();
    }
    timer_set(timer, clock_now() + (auditor ? LONGEST_AUDIT : INTERVAL), audit_when_due);
}

static void plan_next_audit(void)
{
    if (!audited && !auditor)
        timer_cancel(&audit_timer);
    else if (!timer_is_set(&audit_timer))
        timer_set(&audit_timer, clock_now() + INTERVAL, audit_when_due);
}

void audit_notice(struct account *account)
{
    uint64_t quota = account->limits.memory;
    bool has_workers = !list_empty(&account->workers);
    /* What it held under the last quota, or under none, is still its own. */
    for (unsigned gpu = 0; gpu < host_gpus.count; gpu++) {
        uint64_t *allowed = &account->allowed_memory[gpu];
        *allowed = !quota ? UINT64_MAX : has_workers ? max_u64(*allowed, quota) : quota;
    }
    audited -= account->is_audited;
    account->is_audited = quota && has_workers;
    audited += account->is_audited;
    plan_next_audit();
}

static const struct gpu_process *find_process(uint32_t pid, unsigned gpu,
                                              const struct buffer *processes)
{
    const struct gpu_process *listed = (const struct gpu_process *)processes->data;
    for (size_t i = 0; i < processes->size / sizeof *listed; i++)
        if (listed[i].gpu == gpu && listed[i].pid == pid)
            return &listed[i];
    return NULL;
}

static uint64_t held_by(const struct worker *worker, unsigned gpu, const struct buffer *processes)
{
    const struct gpu_process *process = find_process(worker->pid, gpu, processes);
    if (!process)
        process = find_process(worker->entry->outside_pid, gpu, processes);
    return process ? process->memory : 0;
}

static void judge(struct account *account, unsigned gpu, const struct buffer *processes)
{
    uint64_t *allowed = &account->allowed_memory[gpu];
    uint64_t credited = 0, held = 0, worst = 0, contexts = 0, free_context = 0;
    struct worker *culprit = NULL;
    FOR_EACH (struct worker, worker, &account->workers) {
        /* All contexts but the largest are charged, in whatever order they come. */
        uint64_t context = min_u64(worker->entry->context_memory[gpu], LARGEST_CONTEXT);
        uint64_t charged = min_u64(context, free_context);
        free_context = max_u64(free_context, context);
        contexts += charged;
        /* An account can be false either way, so together they count for no more than is allowed.
         */
        uint64_t claim = min_u64(worker->entry->memory[gpu], INT64_MAX) + charged;
        uint64_t credit = min_u64(claim, *allowed - credited);
        credited += credit;
        credit += context - charged;
        uint64_t real = held_by(worker, gpu, processes);
        held += real;
        if (real > credit && real - credit > worst) {
            worst = real - credit;
            culprit = worker;
        }
    }
    held -= min_u64(held, LARGEST_CONTEXT + min_u64(contexts, MOST_GROWTH));
    if (culprit && held > *allowed) {
        log_line("vgpud",
                 "worker %d is ended: it holds %s on GPU %u, far past its account, and that puts "
                 "the tenant %s over its quota of %s",
                 culprit->pid, size_format(held_by(culprit, gpu, processes)).text, gpu,
                 account->key.tenant, size_format(account->limits.memory).text);
        culprit->fault = FAULT_PROTOCOL;
        culprit->harm = "memory far past its quota";
        child_kill(culprit->pid);
    }
    *allowed = max_u64(account->limits.memory, credited);
}

void audit_child_ended(pid_t pid)
{
    if (pid != auditor)
        return;
    struct error problem;
    if (pread(findings, &problem, sizeof problem, 0) != sizeof problem)
        fail(&problem, "the audit did not finish.");
    struct buffer processes = {0};
    struct gpu_process process;
    while (pread(findings, &process, sizeof process, (off_t)(sizeof problem + processes.size)) ==
               sizeof process &&
           buffer_append(&processes, &process, sizeof process))
        continue;
    problem.text[sizeof problem.text - 1] = '\0';
    if (*problem.text)
        complain(problem.text);
    FOR_EACH (struct account, account, &accounts)
        for (unsigned gpu = 0; account->is_audited && gpu < host_gpus.count; gpu++)
            judge(account, gpu, &processes);
    buffer_free(&processes);
    close(findings);
    auditor = 0;
    timer_cancel(&audit_timer);
    plan_next_audit();
}
