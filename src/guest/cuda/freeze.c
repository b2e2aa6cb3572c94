#include "guest/cuda/freeze.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

/* A thread that waits for a disk stops late, and never if a stopped one has to serve it. */
#define PATIENCE (10 * SECOND)
#define PAUSE (20 * MICROSECOND)

enum {
    MOST_THREADS = 1 << 16,
    /* The kernel's ERESTARTNOHAND: start the call again, unless a signal handler runs first. */
    RESTART_UNLESS_HANDLED = 514,
};

struct thread {
    pid_t id;
    bool has_stopped;
    int signal; /* one that it was about to take */
};

struct freeze {
    void (*function)(void *);
    void *argument;
    pid_t caller;
    int folder; /* of the threads, in /proc */
    int failure;
    uint64_t deadline;
    size_t count;
    struct thread threads[MOST_THREADS];
    _Alignas(16) char stack[256 * KIB];
};

/* Sanitizers replace clone, and take its child for a fork's. */
int clone_unwatched(int (*run)(void *), void *stack, int flags, void *argument) __asm__("__clone");

/* Preloaded libraries wrap libc's functions, and take locks there, so the freezer uses few. */
static long trace(long request, pid_t thread, long data)
{
    return syscall(SYS_ptrace, request, thread, 0L, data);
}

static bool has_ended(const struct freeze *freeze, const char *name)
{
    char text[128];
    long folder = syscall(SYS_openat, freeze->folder, name, O_PATH | O_CLOEXEC);
    long file = syscall(SYS_openat, folder, "stat", O_RDONLY | O_CLOEXEC);
    long size = syscall(SYS_read, file, text, sizeof text);
    bool is_gone = size < 0 && (errno == ESRCH || syscall(SYS_faccessat, freeze->folder, name, 0));
    syscall(SYS_close, file);
    syscall(SYS_close, folder);
    for (long i = size - 3; i > 0; i--)
        if (text[i] == ')')
            return text[i + 2] == 'Z' || text[i + 2] == 'X';
    return is_gone;
}

static bool is_known(const struct freeze *freeze, pid_t id)
{
    for (size_t i = 0; i < freeze->count; i++)
        if (freeze->threads[i].id == id)
            return true;
    return id == freeze->caller;
}

/* These return 0 or an errno. */
static int interrupt(struct freeze *freeze, const char *name)
{
    pid_t id = 0;
    for (const char *digit = name; *digit; digit++)
        id = id * 10 + (*digit - '0');
    if (is_known(freeze, id))
        return 0;
    if (freeze->count == MOST_THREADS)
        return EAGAIN;
    if (trace(PTRACE_SEIZE, id, 0) < 0) {
        int failure = errno;
        return has_ended(freeze, name) ? 0 : failure;
    }
    freeze->threads[freeze->count++] = (struct thread){.id = id};
    trace(PTRACE_INTERRUPT, id, 0);
    return 0;
}

static int interrupt_listed(struct freeze *freeze, size_t *listed)
{
    _Alignas(struct dirent64) char entries[4096];
    syscall(SYS_lseek, freeze->folder, 0L, SEEK_SET);
    long size;
    while ((size = syscall(SYS_getdents64, freeze->folder, entries, sizeof entries)) > 0) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            int failure = entry->d_name[0] == '.' ? 0 : interrupt(freeze, entry->d_name);
            if (failure)
                return failure;
            at += entry->d_reclen;
            ++*listed;
        }
    }
    return size < 0 ? errno : 0;
}

/* A stop makes a few calls fail, such as epoll_wait, where it starts the others again. */
static void hide_interruption(pid_t id)
{
    struct user_regs_struct registers;
    if (trace(PTRACE_GETREGS, id, (long)&registers) < 0 || (long)registers.orig_rax < 0 ||
        (long)registers.rax != -EINTR || registers.orig_rax == SYS_close)
        return;
    registers.rax = -RESTART_UNLESS_HANDLED;
    trace(PTRACE_SETREGS, id, (long)&registers);
}

static bool has_time(const struct freeze *freeze)
{
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND < freeze->deadline;
}

static bool await_stop(const struct freeze *freeze, struct thread *thread)
{
    int status = 0;
    while (!syscall(SYS_wait4, thread->id, &status, __WALL | WNOHANG, NULL)) {
        if (!has_time(freeze))
            return false;
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = PAUSE}, NULL);
    }
    thread->has_stopped = true;
    if (WIFSTOPPED(status)) {
        thread->signal = status >> 16 == PTRACE_EVENT_STOP ? 0 : WSTOPSIG(status);
        hide_interruption(thread->id);
    }
    return true;
}

/* Threads start others until they stop, and a listing can skip one while another ends. */
static int stop_all(struct freeze *freeze)
{
    while (has_time(freeze)) {
        size_t known = freeze->count, listed = 0;
        int failure = interrupt_listed(freeze, &listed);
        for (size_t i = known; i < freeze->count; i++)
            if (!await_stop(freeze, &freeze->threads[i]))
                failure = ETIMEDOUT;
        struct stat folder;
        if (failure || fstat(freeze->folder, &folder) < 0)
            return failure ? failure : errno;
        if (freeze->count == known && folder.st_nlink == listed)
            return 0;
    }
    return ETIMEDOUT;
}

static int run_freezer(void *argument)
{
    struct freeze *freeze = argument;
    int failure = stop_all(freeze);
    if (!failure)
        freeze->function(freeze->argument);
    freeze->failure = failure;
    for (size_t i = 0; i < freeze->count; i++)
        if (freeze->threads[i].has_stopped)
            trace(PTRACE_DETACH, freeze->threads[i].id, freeze->threads[i].signal);
    return 0;
}

/* The caller sleeps in the kernel meanwhile, so even its own stack is at rest. */
static int attempt(struct freeze *freeze)
{
    freeze->count = 0;
    freeze->failure = ECANCELED;
    freeze->deadline = clock_now() + PATIENCE;
    int freezer = clone_unwatched(run_freezer, freeze->stack + sizeof freeze->stack,
                                  CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_UNTRACED, freeze);
    if (freezer < 0)
        return errno;
    syscall(SYS_wait4, freezer, NULL, __WCLONE, NULL);
    return freeze->failure;
}

static int run(struct freeze *freeze)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = attempt(freeze);
    /* By default Yama lets a child trace its parent only if the parent has said so. */
    if (failure == EPERM && prctl(PR_SET_PTRACER, (unsigned long)getpid()) == 0) {
        failure = attempt(freeze);
        prctl(PR_SET_PTRACER, 0UL);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return failure;
}

bool freeze_and_run(void (*function)(void *), void *argument, struct error *error)
{
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct freeze *freeze = folder < 0 ? MAP_FAILED
                                       : mmap(NULL, sizeof *freeze, PROT_READ | PROT_WRITE,
                                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    int failure = errno;
    if (freeze != MAP_FAILED) {
        freeze->function = function;
        freeze->argument = argument;
        freeze->caller = (pid_t)syscall(SYS_gettid);
        freeze->folder = folder;
        failure = run(freeze);
        munmap(freeze, sizeof *freeze);
    }
    if (folder >= 0)
        close(folder);
    return !failure ||
           fail(error,
                "the program's other threads cannot be stopped while its pages move (ptrace: %s). "
                "Run it with no debugger and with ptrace allowed, or use cudaHostAlloc",
                strerror(failure));
}
