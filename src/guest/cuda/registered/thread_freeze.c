#include "guest/cuda/registered/thread_freeze.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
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
#include "guest/cuda/registered/interrupted_syscalls.h"

/* A thread that waits for a disk stops late, and never if a stopped one has to serve it. */
#define PATIENCE (10 * SECOND)
#define PAUSE (20 * MICROSECOND)

enum {
    MOST_THREADS = 1 << 16,
    RESTART_ALWAYS = 513, /* the kernel's ERESTARTNOINTR */
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
};

struct thread {
    pid_t id;
    bool has_stopped;
    int signal; /* one that it was about to take */
};

struct freeze {
    void (*function)(void *);
    void *argument;
    void (*before_fork)(bool), (*after_fork)(void);
    pid_t caller, follower;
    atomic_bool is_followed;
    bool has_named_tracer;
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

static uint64_t read_clock(void)
{
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static void hide_interruption(pid_t id)
{
    struct user_regs_struct registers;
    if (trace(PTRACE_GETREGS, id, (long)&registers) == 0 &&
        interruption_hide(id, &registers, read_clock()))
        trace(PTRACE_SETREGS, id, (long)&registers);
}

static bool has_time(const struct freeze *freeze)
{
    return read_clock() < freeze->deadline;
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
    freeze->deadline = read_clock() + PATIENCE;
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

static void release_all(struct freeze *freeze)
{
    for (size_t i = 0; i < freeze->count; i++)
        if (freeze->threads[i].has_stopped)
            trace(PTRACE_DETACH, freeze->threads[i].id, freeze->threads[i].signal);
    freeze->count = 0;
}

static int run_freezer(void *argument)
{
    struct freeze *freeze = argument;
    int failure = stop_all(freeze);
    if (!failure)
        freeze->function(freeze->argument);
    freeze->failure = failure;
    release_all(freeze);
    return 0;
}

/* The caller sleeps in the kernel meanwhile, so even its own stack is at rest. */
static int run_now(struct freeze *freeze)
{
    freeze->failure = ECANCELED;
    int freezer = clone_unwatched(run_freezer, freeze->stack + sizeof freeze->stack,
                                  CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_UNTRACED, freeze);
    if (freezer < 0)
        return errno;
    syscall(SYS_wait4, freezer, NULL, __WCLONE, NULL);
    return freeze->failure;
}

/* Lets the caller run until it starts or ends a system call. False if it has gone. */
static bool run_to_system_call(pid_t caller, struct user_regs_struct *registers)
{
    trace(PTRACE_SYSCALL, caller, 0);
    for (int status; syscall(SYS_wait4, caller, &status, __WALL, NULL) > 0 && WIFSTOPPED(status);) {
        int signal = WSTOPSIG(status);
        if (signal == SYSTEM_CALL_STOP)
            return trace(PTRACE_GETREGS, caller, (long)registers) == 0;
        if (!(status >> 16))
            trace(PTRACE_SYSCALL, caller, signal);
        else
            trace(signal == SIGTRAP ? PTRACE_SYSCALL : PTRACE_LISTEN, caller, 0);
    }
    return false;
}

static bool starts_fork(const struct user_regs_struct *registers)
{
    return (long)registers->rax == -ENOSYS &&
           (registers->orig_rax == SYS_fork ||
            (registers->orig_rax == SYS_clone && !(registers->rdi & CLONE_VM)));
}

/*
 * A signal that arrives first makes the call start again, after its handler. So signals wait, and
 * the child is let go only once it has its mask back.
 */
static void run_fork(pid_t caller)
{
    uint64_t all = UINT64_MAX, mask;
    syscall(SYS_ptrace, PTRACE_GETSIGMASK, caller, sizeof mask, &mask);
    syscall(SYS_ptrace, PTRACE_SETSIGMASK, caller, sizeof all, &all);
    trace(PTRACE_SETOPTIONS, caller, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK);
    struct user_regs_struct registers = {0};
    while (run_to_system_call(caller, &registers) &&
           ((long)registers.rax == -RESTART_ALWAYS || starts_fork(&registers)))
        continue;
    syscall(SYS_ptrace, PTRACE_SETSIGMASK, caller, sizeof mask, &mask);
    pid_t child = (pid_t)registers.rax;
    if (child > 0 && syscall(SYS_wait4, child, NULL, __WALL, NULL) == child) {
        syscall(SYS_ptrace, PTRACE_SETSIGMASK, child, sizeof mask, &mask);
        trace(PTRACE_DETACH, child, 0);
    }
}

static int run_follower(void *argument)
{
    struct freeze *freeze = argument;
    if (trace(PTRACE_SEIZE, freeze->caller, PTRACE_O_TRACESYSGOOD) < 0) {
        freeze->failure = errno;
        return 0;
    }
    trace(PTRACE_INTERRUPT, freeze->caller, 0);
    syscall(SYS_wait4, freeze->caller, NULL, __WALL, NULL);
    freeze->is_followed = true;
    struct user_regs_struct registers;
    do {
        if (!run_to_system_call(freeze->caller, &registers))
            return 0;
    } while (!starts_fork(&registers));
    freeze->failure = stop_all(freeze);
    freeze->before_fork(!freeze->failure);
    run_fork(freeze->caller);
    freeze->after_fork();
    release_all(freeze);
    trace(PTRACE_DETACH, freeze->caller, 0);
    return 0;
}

static int start_follower(struct freeze *freeze)
{
    freeze->failure = ECANCELED;
    int follower = clone_unwatched(run_follower, freeze->stack + sizeof freeze->stack,
                                   CLONE_VM | CLONE_FILES | CLONE_UNTRACED, freeze);
    if (follower < 0)
        return errno;
    while (!freeze->is_followed) {
        if (syscall(SYS_wait4, follower, NULL, __WCLONE | WNOHANG, NULL))
            return freeze->failure;
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = PAUSE}, NULL);
    }
    freeze->follower = follower;
    return 0;
}

static int begin(struct freeze *freeze, int (*attempt)(struct freeze *))
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = attempt(freeze);
    /* By default Yama lets a child trace its parent only if the parent has said so. */
    if (failure == EPERM && prctl(PR_SET_PTRACER, (unsigned long)getpid()) == 0) {
        freeze->has_named_tracer = true;
        failure = attempt(freeze);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return failure;
}

/* NULL, with errno, on failure. */
static struct freeze *create(void (*function)(void *), void *argument)
{
    struct freeze *freeze = mmap(NULL, sizeof *freeze, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (freeze == MAP_FAILED)
        return NULL;
    freeze->function = function;
    freeze->argument = argument;
    freeze->caller = (pid_t)syscall(SYS_gettid);
    freeze->folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (freeze->folder >= 0)
        return freeze;
    munmap(freeze, sizeof *freeze);
    return NULL;
}

void freeze_forget(struct freeze *freeze)
{
    if (!freeze)
        return;
    if (freeze->has_named_tracer)
        prctl(PR_SET_PTRACER, 0UL);
    close(freeze->folder);
    munmap(freeze, sizeof *freeze);
}

static bool explain(int failure, struct error *error)
{
    return !failure ||
           fail(error,
                "the program's other threads cannot be stopped while its pages move (ptrace: %s). "
                "Run it with no debugger and with ptrace allowed, or use cudaHostAlloc",
                strerror(failure));
}

bool freeze_and_run(void (*function)(void *), void *argument, struct error *error)
{
    struct freeze *freeze = create(function, argument);
    int failure = freeze ? begin(freeze, run_now) : errno;
    freeze_forget(freeze);
    return explain(failure, error);
}

struct freeze *freeze_at_fork(void (*before)(bool is_frozen), void (*after)(void),
                              struct error *error)
{
    struct freeze *freeze = create(NULL, NULL);
    if (freeze) {
        freeze->before_fork = before;
        freeze->after_fork = after;
    }
    if (explain(freeze ? begin(freeze, start_follower) : errno, error))
        return freeze;
    freeze_forget(freeze);
    return NULL;
}

bool freeze_finish(struct freeze *freeze, struct error *error)
{
    /* It has done its work, unless it never saw the fork. */
    kill(freeze->follower, SIGKILL);
    while (syscall(SYS_wait4, freeze->follower, NULL, __WCLONE, NULL) < 0 && errno == EINTR)
        continue;
    int failure = freeze->failure;
    freeze_forget(freeze);
    return explain(failure, error);
}
