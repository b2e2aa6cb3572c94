#include "cli/child.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

enum {
    CANNOT_EXECUTE = 126,
    NOT_FOUND = 127
};

void child_exec(char **argv)
{
    execvp(argv[0], argv);
    bool missing = errno == ENOENT;
    log_line("vgpu", "cannot run %s: %s. Check %s.", argv[0], strerror(errno),
             missing ? "its name and PATH" : "that it is an executable file");
    _exit(missing ? NOT_FOUND : CANNOT_EXECUTE);
}

int child_supervise(char **argv)
{
    static const int passed_on[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGWINCH, SIGCHLD};
    sigset_t watched, previous;
    sigemptyset(&watched);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        sigaddset(&watched, passed_on[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &watched, &previous);

    pid_t child = fork();
    if (child < 0) {
        log_line("vgpu", "cannot start %s: %s", argv[0], strerror(errno));
        return W_EXITCODE(CANNOT_EXECUTE, 0);
    }
    if (child == 0) {
        /* The one signal that cannot be passed on. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, &previous, NULL);
        child_exec(argv);
    }
    int status;
    while (waitpid(child, &status, WNOHANG) != child) {
        siginfo_t signal;
        /* What the terminal sends has reached the child already. */
        if (sigwaitinfo(&watched, &signal) > 0 && signal.si_signo != SIGCHLD &&
            (signal.si_code != SI_KERNEL || signal.si_signo == SIGHUP))
            kill(child, signal.si_signo);
    }
    return status;
}

void exit_like(int status)
{
    if (!WIFSIGNALED(status))
        exit(WEXITSTATUS(status));
    /* The child's core dump is the one worth keeping. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(status), SIG_DFL);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    raise(WTERMSIG(status));
    exit(128 + WTERMSIG(status));
}
