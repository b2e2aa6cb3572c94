#include "host/daemon/workers/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/daemon/core/children.h"
#include "host/daemon/core/confinement.h"
#include "host/launch.h"

struct probe {
    const char *program, *backend;
    const struct host_gpus *first_of; /* if set, it sees the first of these as a tenant would */
};

struct outcome {
    int status; /* a probe_status */
    struct probe_report report;
};

static struct outcome run(const struct probe *probe, unsigned layers)
{
    struct outcome outcome = {.status = PROBE_NO_DEVICE};
    struct error *problem = &outcome.report.problem;
    int output[2];
    if (pipe2(output, O_CLOEXEC) < 0) {
        fail(problem, "cannot create a pipe: %s", strerror(errno));
        return outcome;
    }
    const char *argv[] = {"vgpu-worker", "probe", probe->backend, NULL};
    struct child_plan plan = {.role = "worker",
                              .program = probe->program,
                              .argv = argv,
                              .fds = {{output[1], PROBE_REPORT_FD}},
                              .fd_count = 1,
                              .sandbox = confinement_of_probe()};
    plan.sandbox.layers = layers;
    if (probe->first_of)
        confinement_to_gpus(&plan, probe->first_of, 1);
    pid_t pid = child_start(&plan, problem);
    close(output[1]);
    if (pid > 0) {
        bool reported = read(output[0], &outcome.report, sizeof outcome.report) > 0;
        int status = child_wait(pid);
        if (reported && WIFEXITED(status))
            outcome.status = WEXITSTATUS(status);
        else
            fail(problem, "the worker crashed while loading it (%s).",
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see above");
    }
    close(output[0]);
    return outcome;
}

static unsigned current_layers(void)
{
    return confinement_of_probe().layers;
}

static struct outcome run_in_what_can_be_had(const struct probe *probe)
{
    for (;;) {
        struct outcome outcome = run(probe, current_layers());
        int layer = outcome.status - PROBE_NO_LAYER;
        if (layer < 0 || layer >= LAYER_COUNT || !(current_layers() & LAYER_BIT(layer)))
            return outcome;
        confinement_give_up(layer, outcome.report.problem.text);
    }
}

static unsigned find_culprits(const struct probe *probe, int unconfined)
{
    unsigned harmless = 0;
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        if (current_layers() & LAYER_BIT(layer) &&
            run(probe, harmless | LAYER_BIT(layer)).status <= unconfined)
            harmless |= LAYER_BIT(layer);
    return current_layers() & ~harmless;
}

static bool is_safe(const struct outcome *outcome, struct error *error)
{
    return outcome->status != PROBE_PAGEABLE_ACCESS ||
           fail(error, "%s", outcome->report.problem.text);
}

/* Fails only if the backend is unsafe, or does worse in the sandbox than outside it. */
static bool examine(const struct probe *probe, struct outcome *outcome, struct error *error)
{
    *outcome = run_in_what_can_be_had(probe);
    if (!is_safe(outcome, error))
        return false;
    if (outcome->status == PROBE_WORKS || !current_layers())
        return true;
    struct outcome outside = run(probe, 0);
    int unconfined = outside.status;
    /* An unconfined driver loads its kernel modules and makes its device files, so look again. */
    if (unconfined < outcome->status)
        *outcome = run_in_what_can_be_had(probe);
    if (!is_safe(outcome, error))
        return false;
    /* If it fails both ways, the sandbox may have hidden the real cause. */
    if (unconfined == outcome->status && unconfined != PROBE_WORKS)
        outcome->report.problem = outside.report.problem;
    if (unconfined >= outcome->status)
        return true;
    unsigned culprits = find_culprits(probe, unconfined);
    return fail(error,
                "the backend \"%.16s\" works, but not in the sandbox: %.240s To do without what "
                "breaks it, start vgpud with --sandbox-without %s. If it only needs to read a "
                "folder, --sandbox-read DIR is enough.",
                probe->backend, outcome->report.problem.text,
                layers_format(culprits ? culprits : current_layers()).text);
}

/* The first probe saw every GPU's files. A tenant's worker may see fewer, so try that too. */
static bool examine_as_tenant(struct probe probe, const struct host_gpus *gpus, struct error *error)
{
    bool hides_files =
        gpus->count > 1 || gpus->at[0].identity.is_mig || getenv("CUDA_VISIBLE_DEVICES");
    if (!hides_files || gpus->at[0].minor == NO_DEVICE_FILE)
        return true;
    struct outcome outcome;
    probe.first_of = gpus;
    return examine(&probe, &outcome, error);
}

bool probe_backends(const char *program, const char *backend, struct backend_choice *choice,
                    struct error *error)
{
    struct probe probe = {program, backend, NULL};
    struct outcome outcome;
    *choice = (struct backend_choice){0};
    if (!examine(&probe, &outcome, error))
        return false;
    if (outcome.status >= PROBE_NO_DEVICE && !strcmp(backend, "nvidia"))
        return fail(error,
                    "no NVIDIA GPU is usable: %.380s To run on the CPU instead, give \"--backend "
                    "software\".",
                    outcome.report.problem.text);
    if (outcome.status >= PROBE_NO_DEVICE)
        return fail(error, "cannot use the backend \"%.64s\": %s", backend,
                    outcome.report.problem.text);
    choice->name = probe.backend;
    choice->gpus = outcome.report.gpus;
    choice->worker_ram = outcome.report.worker_ram;
    snprintf(choice->device, sizeof choice->device, "%s", outcome.report.device);
    return examine_as_tenant(probe, &choice->gpus, error) && confinement_check(error);
}
