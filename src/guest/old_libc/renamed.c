/* Functions whose symbols are newer than glibc 2.28. The linker sends calls to these instead. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Since glibc 2.38, stdlib.h turns these names into those of C23's variants. */
long strtol(const char *text, char **end, int base);
unsigned long long strtoull(const char *text, char **end, int base);

int __wrap_stat(const char *path, struct stat *status);
int __wrap_lstat(const char *path, struct stat *status);
int __wrap_fstat(int fd, struct stat *status);
long __wrap___isoc23_strtol(const char *text, char **end, int base);
unsigned long long __wrap___isoc23_strtoull(const char *text, char **end, int base);

int __wrap_stat(const char *path, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

int __wrap_lstat(const char *path, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

int __wrap_fstat(int fd, struct stat *status)
{
    return (int)syscall(SYS_fstat, fd, status);
}

long __wrap___isoc23_strtol(const char *text, char **end, int base)
{
    return strtol(text, end, base);
}

unsigned long long __wrap___isoc23_strtoull(const char *text, char **end, int base)
{
    return strtoull(text, end, base);
}
