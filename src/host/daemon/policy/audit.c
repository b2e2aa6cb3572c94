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
#define LONGEST_SURVEY (60 * SECOND)
/* For what the driver adds to contexts unasked, which is charged only later. */
#define MOST_GROWTH GIB

static const char *worker_program, *backend_name;
static unsigned audited; /* accounts */
static pid_t surveyor;
static int findings = -1;
static uint64_t due = NEVER;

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

static void start_survey(void)
{
    char uuids[MOST_GPUS][UUID_TEXT_SIZE];
    const char *argv[3 + MOST_GPUS + 1] = {"vgpu-worker", "survey", backend_name};
    for (unsigned gpu = 0; gpu < host_gpus.count; gpu++) {
        uuid_format(host_gpus.at[gpu].identity.uuid, host_gpus.at[gpu].identity.is_mig, uuids[gpu]);
        argv[3 + gpu] = uuids[gpu];
    }
    findings = memfd_create("vgpu-survey", MFD_CLOEXEC);
    if (findings < 0) {
        complain(strerror(errno));
        return;
    }
    struct error error;
    struct child_plan plan = {.role = "survey",
                              .program = worker_program,
                              .argv = argv,
                              .fds = {{findings, SURVEY_FD}},
                              .fd_count = 1,
                              .sandbox = confinement_of_survey(backend_name)};
    surveyor = child_start(&plan, &error);
    if (surveyor > 0)
        return;
    complain(error.text);
    close(findings);
    surveyor = 0;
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
}

uint64_t audit_tick(void)
{
    if (!audited && !surveyor)
        return due = NEVER;
    uint64_t now = clock_now();
    if (due == NEVER)
        due = now + INTERVAL;
    if (now < due)
        return due;
    if (surveyor) {
        complain("NVML does not answer. Check nvidia-smi.");
        child_kill(surveyor);
    } else {
        start_survey();
    }
    return due = now + (surveyor ? LONGEST_SURVEY : INTERVAL);
}

static const struct holding *find_holding(uint32_t pid, unsigned gpu, const struct buffer *survey)
{
    const struct holding *holdings = (const struct holding *)survey->data;
    for (size_t i = 0; i < survey->size / sizeof *holdings; i++)
        if (holdings[i].gpu == gpu && holdings[i].pid == pid)
            return &holdings[i];
    return NULL;
}

static uint64_t held_by(const struct worker *worker, unsigned gpu, const struct buffer *survey)
{
    const struct holding *holding = find_holding(worker->pid, gpu, survey);
    if (!holding)
        holding = find_holding(worker->entry->outside_pid, gpu, survey);
    return holding ? holding->memory : 0;
}

static void judge(struct account *account, unsigned gpu, const struct buffer *survey)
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
        uint64_t real = held_by(worker, gpu, survey);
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
                 culprit->pid, size_format(held_by(culprit, gpu, survey)).text, gpu,
                 account->key.tenant, size_format(account->limits.memory).text);
        culprit->fault = FAULT_PROTOCOL;
        culprit->harm = "memory far past its quota";
        child_kill(culprit->pid);
    }
    *allowed = max_u64(account->limits.memory, credited);
}

void audit_child_ended(pid_t pid)
{
    if (pid != surveyor)
        return;
    struct error problem;
    if (pread(findings, &problem, sizeof problem, 0) != sizeof problem)
        fail(&problem, "the survey did not finish.");
    struct buffer survey = {0};
    struct holding holding;
    while (pread(findings, &holding, sizeof holding, (off_t)(sizeof problem + survey.size)) ==
               sizeof holding &&
           buffer_append(&survey, &holding, sizeof holding))
        continue;
    problem.text[sizeof problem.text - 1] = '\0';
    if (*problem.text)
        complain(problem.text);
    FOR_EACH (struct account, account, &accounts)
        for (unsigned gpu = 0; account->is_audited && gpu < host_gpus.count; gpu++)
            judge(account, gpu, &survey);
    buffer_free(&survey);
    close(findings);
    surveyor = 0;
    due = clock_now() + INTERVAL;
}
