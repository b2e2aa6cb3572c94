#include "host/daemon/core/children.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"

struct child {
    pid_t pid;
    const char *role;
    const void *owner;
    bool killed;
};

static struct buffer running; /* of struct child */

static struct child *child_at(size_t index)
{
    return index < running.size / sizeof(struct child) ? (struct child *)running.data + index
                                                       : NULL;
}

static struct child *find(pid_t pid)
{
    struct child *child;
    for (size_t i = 0; (child = child_at(i)) && child->pid != pid; i++)
        continue;
    return child;
}

static void forget(struct child *child)
{
    if (!child)
        return;
    running.size -= sizeof *child;
    memmove(child, running.data + running.size, sizeof *child);
}

static bool reopen(int fd, const char *path, int flags)
{
    int opened = open(path, flags | O_NOCTTY);
    return opened == fd || (opened >= 0 && dup2(opened, fd) == fd && close(opened) == 0);
}

static bool keep_only_the_log(void)
{
    /* Through a terminal, it could otherwise read what is typed. Not every user may reopen one. */
    if (isatty(STDERR_FILENO))
        reopen(STDERR_FILENO, "/proc/self/fd/2", O_WRONLY);
    return reopen(STDIN_FILENO, "/dev/null", O_RDONLY) &&
           reopen(STDOUT_FILENO, "/dev/null", O_WRONLY);
}

/* It may have inherited a full table, so it first closes what it does not need of the low end. */
static bool place_descriptors(struct child_plan *plan)
{
    int count = (int)plan->fd_count, above_targets = STDERR_FILENO + 1 + count;
    for (int fd = STDERR_FILENO + 1; fd < above_targets + 2 * count; fd++) {
        bool needed = false;
        for (int i = 0; i < count; i++)
            needed |= plan->fds[i].from == fd;
        if (!needed)
            close(fd);
    }
    /* Out of the way first, as one's source may be another's target. */
    for (int i = 0; i < count; i++)
        if ((plan->fds[i].from = fcntl(plan->fds[i].from, F_DUPFD, above_targets)) < 0)
            return false;
    for (int i = 0; i < count; i++)
        if (dup2(plan->fds[i].from, plan->fds[i].to) < 0)
            return false;
    closefrom(above_targets);
    return true;
}

static _Noreturn void become(struct child_plan plan, pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(1);
    bool ready = !plan.gpus || setenv("CUDA_VISIBLE_DEVICES", plan.gpus, 1) == 0;
    if (ready && place_descriptors(&plan) && keep_only_the_log() && sandbox_export(&plan.sandbox))
        execv(plan.program, (char *const *)plan.argv);
    log_line("vgpud", "cannot run %s: %s", plan.program, strerror(errno));
    _exit(1);
}

pid_t child_start(const struct child_plan *plan, struct error *error)
{
    pid_t parent = getpid();
    pid_t pid = buffer_reserve(&running, running.size + sizeof(struct child)) ? fork() : -1;
    if (pid == 0)
        become(*plan, parent);
    if (pid < 0)
        fail(error, "the host cannot start a %s: %s. Check its memory and limit on processes.",
             plan->role, strerror(errno));
    else
        buffer_append(&running, &(struct child){pid, plan->role, plan->owner, false},
                      sizeof(struct child));
    return pid;
}

int child_wait(pid_t pid)
{
    int status = -1;
    waitpid(pid, &status, 0);
    forget(find(pid));
    return status;
}

pid_t child_reap(bool *crashed)
{
    int status;
    pid_t pid = waitpid(-1, &status, WNOHANG);
    if (pid <= 0)
        return 0;
    struct child *child = find(pid);
    if (child && !child->killed && WIFSIGNALED(status))
        log_line("vgpud", "%s %d ended by signal %d (%s)", child->role, pid, WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    *crashed = signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
               signal == SIGABRT || signal == SIGSYS;
    forget(child);
    return pid;
}

void child_kill(pid_t pid)
{
    struct child *child = find(pid);
    if (child)
        child->killed = kill(pid, SIGKILL) == 0;
}

void children_kill_owned(const void *owner)
{
    const struct child *child;
    for (size_t i = 0; (child = child_at(i)); i++)
        if (child->owner == owner)
            child_kill(child->pid);
}

void children_hand_over(const void *from, const void *to)
{
    struct child *child;
    for (size_t i = 0; (child = child_at(i)); i++)
        if (child->owner == from)
            child->owner = to;
}

void child_set_owner(pid_t pid, const void *owner)
{
    struct child *child = find(pid);
    if (child)
        child->owner = owner;
}

size_t children_count_owned(const void *owner, const char *role)
{
    size_t count = 0;
    const struct child *child;
    for (size_t i = 0; (child = child_at(i)); i++)
        count += child->owner == owner && !child->killed && !strcmp(child->role, role);
    return count;
}

void children_stop_all(void)
{
    const struct child *child;
    for (size_t i = 0; (child = child_at(i)); i++)
        kill(child->pid, SIGKILL);
    while ((child = child_at(0)))
        child_wait(child->pid);
    buffer_free(&running);
}
