/*
 * What the tarball's vgpu needs to run on glibc 2.28, beyond what the guest libraries do. These
 * take the place of symbols that glibc has added or given new versions since.
 */
#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_VERSION(name) __asm__(".symver first_" #name ", " #name "@GLIBC_2.2.5")

typedef int entry_point(int argc, char **argv, char **environment);
typedef void constructor(int argc, char **argv, char **environment);
typedef void finisher(void);

extern constructor *const __init_array_start[], *const __init_array_end[];

int first___libc_start_main(entry_point *entry, int argc, char **argv, constructor *init,
                            finisher *fini, finisher *loader_fini, void *stack_end);
double first_exp(double x);
double first_log(double x);
double first_log2(double x);
double first_pow(double x, double y);
FIRST_VERSION(__libc_start_main);
FIRST_VERSION(exp);
FIRST_VERSION(log);
FIRST_VERSION(log2);
FIRST_VERSION(pow);

__typeof__(first___libc_start_main) __wrap___libc_start_main;
__typeof__(first_exp) __wrap_exp, __wrap_log, __wrap_log2;
__typeof__(first_pow) __wrap_pow;
int __wrap_mknod(const char *path, mode_t mode, dev_t device);
void __wrap_closefrom(int first);

/* Before glibc 2.34, a program had to run its own constructors. */
static void construct(int argc, char **argv, char **environment)
{
    for (constructor *const *each = __init_array_start; each != __init_array_end; each++)
        (*each)(argc, argv, environment);
}

int __wrap___libc_start_main(entry_point *entry, int argc, char **argv, constructor *init,
                             finisher *fini, finisher *loader_fini, void *stack_end)
{
    return first___libc_start_main(entry, argc, argv, init ? init : construct, fini, loader_fini,
                                   stack_end);
}

double __wrap_exp(double x)
{
    return first_exp(x);
}

double __wrap_log(double x)
{
    return first_log(x);
}

double __wrap_log2(double x)
{
    return first_log2(x);
}

double __wrap_pow(double x, double y)
{
    return first_pow(x, y);
}

int __wrap_mknod(const char *path, mode_t mode, dev_t device)
{
    return (int)syscall(SYS_mknodat, AT_FDCWD, path, mode, device);
}

void __wrap_closefrom(int first)
{
    if (syscall(SYS_close_range, first, ~0u, 0) == 0)
        return;
    for (long fd = first, end = sysconf(_SC_OPEN_MAX); fd < end; fd++)
        close((int)fd);
}
