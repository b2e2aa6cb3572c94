#include "cli/doctor/subprocess.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/paths.h"
#include "cli/doctor/confine.h"
#include "cli/doctor/findings.h"
#include "cli/environment.h"

pid_t fork_dependent(void)
{
    pid_t parent = getpid(), pid = fork();
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
    return pid;
}

static bool search_first(const char *folders, struct error *error)
{
    const char *old = getenv("LD_LIBRARY_PATH");
    char *variable;
    if (asprintf(&variable, "LD_LIBRARY_PATH=%s%s%s", folders, old && *old ? ":" : "",
                 old ? old : "") < 0)
        return fail(error, "out of memory");
    putenv(variable);
    return true;
}

static _Noreturn void become(const struct subprocess *subprocess, int output)
{
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setenv("VGPU_SERVER", findings->socket, 1);
    setenv("LC_ALL", "C", 1);
    for (const char *const *variable = subprocess->variables; variable && *variable; variable++)
        putenv((char *)*variable);
    struct error error;
    if ((!subprocess->as_under_run || environment_prepare(findings->socket, NULL, &error)) &&
        (!subprocess->first_folders || search_first(subprocess->first_folders, &error)) &&
        (!subprocess->confined || confine_to_reading(&error))) {
        execv(subprocess->argv[0], (char *const *)subprocess->argv);
        fail(&error, "cannot run %s: %s", subprocess->argv[0], strerror(errno));
    }
    log_line("vgpu", "%s", error.text);
    _exit(EXIT_FAILURE);
}

FILE *subprocess_run(const struct subprocess *subprocess, int *status, struct error *error)
{
    int fd = memfd_create("output", MFD_CLOEXEC);
    pid_t pid = fd < 0 ? -1 : fork_dependent();
    if (pid == 0)
        become(subprocess, fd);
    FILE *output = pid > 0 && waitpid(pid, status, 0) == pid ? fdopen(fd, "r") : NULL;
    if (output) {
        fseek(output, 0, SEEK_SET);
        return output;
    }
    fail(error, "cannot start a process: %s", strerror(errno));
    if (fd >= 0)
        close(fd);
    return NULL;
}

bool subprocess_probe(const char *probe, bool as_under_run, struct error *error)
{
    char program[PATH_MAX], fd[16];
    if (!path_beside_program("vgpu", program, error))
        return false;
    snprintf(fd, sizeof fd, "%d", findings_descriptor());
    const char *argv[] = {program, "doctor", "--probe", probe, fd, NULL};
    int status;
    FILE *output =
        subprocess_run(&(struct subprocess){argv, .as_under_run = as_under_run}, &status, error);
    if (!output)
        return false;
    char line[400] = "it printed nothing";
    while (fgets(line, sizeof line, output))
        line[strcspn(line, "\n")] = '\0';
    fclose(output);
    if (WIFSIGNALED(status))
        return fail(error, "the check crashed (%s)", strsignal(WTERMSIG(status)));
    return status == 0 || fail(error, "the check ended early: %s", line);
}

const char *probe_cause(const char *fallback)
{
    static const char prefix[] = "vgpu: ";
    static char output[8192];
    ssize_t length = pread(STDERR_FILENO, output, sizeof output - 1, 0);
    output[length > 0 ? length : 0] = '\0';
    const char *cause = fallback;
    char *rest;
    for (char *line = strtok_r(output, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (!strncmp(line, prefix, strlen(prefix)))
            cause = line + strlen(prefix);
    return cause;
}
