/* libc's ways to start a program, each with the environment that keeps the GPU for the child. */
#include <alloca.h>
#include <errno.h>
#include <stdarg.h>

#include "guest/exec/inheritance.h"
#include "guest/exec/next.h"
#include "guest/exec/redirect.h"
#include "guest/exec/shell.h"

#define EXPORTED __attribute__((visibility("default")))

static struct next next;

/* Another library's constructor may start a program before ours has run. */
static void prepare(void)
{
    if (next.execve)
        return;
    inheritance_note();
    next_find(&next);
}

__attribute__((constructor)) static void before_the_program(void)
{
    int cause = errno;
    prepare();
    redirect_static_runtime();
    errno = cause;
}

struct launch {
    enum {
        EXECV,
        EXECVP,
        EXECVE,
        EXECVPE,
        FEXECVE,
        EXECVEAT,
        SPAWN,
        SPAWNP,
    } way;
    const char *file;
    char *const *argv;
    int fd, flags;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static int pass_on(char *const *envp, void *context)
{
    const struct launch *l = context;
    switch (l->way) {
    case EXECV:
        return envp == environ ? next.execv(l->file, l->argv) : next.execve(l->file, l->argv, envp);
    case EXECVP:
        return envp == environ ? next.execvp(l->file, l->argv)
                               : next.execvpe(l->file, l->argv, envp);
    case EXECVE:
        return next.execve(l->file, l->argv, envp);
    case EXECVPE:
        return next.execvpe(l->file, l->argv, envp);
    case FEXECVE:
        return next.fexecve(l->fd, l->argv, envp);
    case SPAWN:
        return next.posix_spawn(l->pid, l->file, l->actions, l->attributes, l->argv, envp);
    case SPAWNP:
        return next.posix_spawnp(l->pid, l->file, l->actions, l->attributes, l->argv, envp);
    case EXECVEAT:
        if (next.execveat)
            return next.execveat(l->fd, l->file, l->argv, envp, l->flags);
    }
    errno = ENOSYS;
    return -1;
}

static int launch(struct launch how, char *const *envp)
{
    prepare();
    return with_inheritance(how.file, envp, pass_on, &how);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    return launch((struct launch){EXECV, path, .argv = argv}, environ);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    return launch((struct launch){EXECVP, file, .argv = argv}, environ);
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    return launch((struct launch){EXECVE, path, .argv = argv}, envp);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return launch((struct launch){EXECVPE, file, .argv = argv}, envp);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    return launch((struct launch){FEXECVE, .argv = argv, .fd = fd}, envp);
}

#if !__GLIBC_PREREQ(2, 34)
int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags);
#endif

EXPORTED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    return launch((struct launch){EXECVEAT, path, argv, .fd = fd, .flags = flags}, envp);
}

EXPORTED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attributes, char *const argv[],
                         char *const envp[])
{
    return launch((struct launch){SPAWN, path, argv, .pid = pid, .actions = actions,
                                  .attributes = attributes},
                  envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const argv[],
                          char *const envp[])
{
    return launch((struct launch){SPAWNP, file, argv, .pid = pid, .actions = actions,
                                  .attributes = attributes},
                  envp);
}

/* The arguments end with NULL. For execle the environment follows. */
static int launch_listed(struct launch how, const char *first, va_list rest)
{
    size_t count = 0;
    va_list copy;
    va_copy(copy, rest);
    for (const char *word = first; word; word = va_arg(copy, const char *))
        count++;
    va_end(copy);

    char **argv = alloca((count + 1) * sizeof *argv);
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    how.argv = argv;
    return launch(how, how.way == EXECVE ? va_arg(rest, char *const *) : environ);
}

EXPORTED int execl(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = launch_listed((struct launch){EXECV, .file = path}, first, rest);
    va_end(rest);
    return result;
}

EXPORTED int execlp(const char *file, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = launch_listed((struct launch){EXECVP, .file = file}, first, rest);
    va_end(rest);
    return result;
}

EXPORTED int execle(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = launch_listed((struct launch){EXECVE, .file = path}, first, rest);
    va_end(rest);
    return result;
}

static int pass_to_system(const char *command, void *unused)
{
    (void)unused;
    return next.system(command);
}

EXPORTED int system(const char *command)
{
    prepare();
    return with_shell_command(command, pass_to_system, NULL);
}

struct pipe_request {
    const char *mode;
    FILE *stream;
};

static int pass_to_popen(const char *command, void *context)
{
    struct pipe_request *request = context;
    request->stream = next.popen(command, request->mode);
    return 0;
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    prepare();
    struct pipe_request request = {mode, NULL};
    with_shell_command(command, pass_to_popen, &request);
    return request.stream;
}
