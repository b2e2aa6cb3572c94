/* Wraps dlsym and execve as profilers and other GPU shims do, and says when execve passes. */
#include <dlfcn.h>
#include <unistd.h>

void *dlsym(void *library, const char *name)
{
    __typeof__(dlsym) *real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    /* Not a tail call, so that RTLD_NEXT counts from this library, as with a real wrapper. */
    void *volatile symbol = real(library, name);
    return symbol;
}

static __typeof__(execve) *next_execve;

__attribute__((constructor)) static void find_next(void)
{
    next_execve = dlsym(RTLD_NEXT, "execve");
}

int execve(const char *path, char *const argv[], char *const envp[])
{
    static const char line[] = "interposer: execve\n";
    if (write(STDERR_FILENO, line, sizeof line - 1) < 0)
        return -1;
    return next_execve(path, argv, envp);
}
