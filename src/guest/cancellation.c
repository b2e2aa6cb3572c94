/*
 * libc's cancellation points, with cancellation switched off. The linker sends a guest library's
 * calls here, for each name that the build finds in the table.
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>

static int switch_off(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare functions */
#define POINT(result, name, parameters, arguments) \
    result __real_##name parameters;               \
    result __wrap_##name parameters;               \
    result __wrap_##name parameters                \
    {                                              \
        int state = switch_off();                  \
        result outcome = __real_##name arguments;  \
        pthread_setcancelstate(state, &state);     \
        return outcome;                            \
    }

/* For those with one optional argument, which is passed on whether or not it was given. */
#define OPEN_POINT(result, name, first_type)                  \
    result __real_##name(first_type, int, ...);               \
    result __wrap_##name(first_type, int, ...);               \
    result __wrap_##name(first_type first, int second, ...)   \
    {                                                         \
        va_list rest;                                         \
        va_start(rest, second);                               \
        void *third = va_arg(rest, void *);                   \
        va_end(rest);                                         \
        int state = switch_off();                             \
        result outcome = __real_##name(first, second, third); \
        pthread_setcancelstate(state, &state);                \
        return outcome;                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
OPEN_POINT(int, open, const char *)
OPEN_POINT(int, fcntl, int)
POINT(int, close, (int fd), (fd))
POINT(ssize_t, read, (int fd, void *to, size_t size), (fd, to, size))
POINT(ssize_t, write, (int fd, const void *from, size_t size), (fd, from, size))
POINT(ssize_t, pread, (int fd, void *to, size_t size, off_t at), (fd, to, size, at))
POINT(ssize_t, pwrite, (int fd, const void *from, size_t size, off_t at), (fd, from, size, at))
POINT(int, msync, (void *start, size_t size, int flags), (start, size, flags))
POINT(int, connect, (int fd, const struct sockaddr *to, socklen_t size), (fd, to, size))
POINT(ssize_t, send, (int fd, const void *from, size_t size, int flags), (fd, from, size, flags))
POINT(ssize_t, recv, (int fd, void *to, size_t size, int flags), (fd, to, size, flags))
POINT(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags), (fd, message, flags))
POINT(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags), (fd, message, flags))
POINT(int, poll, (struct pollfd *fds, nfds_t count, int limit), (fds, count, limit))
POINT(int, ppoll, (struct pollfd *fds, nfds_t count, const struct timespec *limit, const sigset_t *mask),
      (fds, count, limit, mask))
POINT(int, nanosleep, (const struct timespec *time, struct timespec *left), (time, left))
POINT(int, pthread_cond_wait, (pthread_cond_t *condition, pthread_mutex_t *lock), (condition, lock))
POINT(int, pthread_cond_timedwait,
      (pthread_cond_t *condition, pthread_mutex_t *lock, const struct timespec *until),
      (condition, lock, until))
POINT(FILE *, fopen, (const char *path, const char *mode), (path, mode))
POINT(int, fclose, (FILE *file), (file))
POINT(int, fflush, (FILE *file), (file))
POINT(char *, fgets, (char *to, int size, FILE *file), (to, size, file))
POINT(size_t, fread, (void *to, size_t size, size_t count, FILE *file), (to, size, count, file))
POINT(size_t, fwrite, (const void *from, size_t size, size_t count, FILE *file), (from, size, count, file))
POINT(ssize_t, getline, (char **line, size_t *size, FILE *file), (line, size, file))
POINT(ssize_t, __getdelim, (char **line, size_t *size, int end, FILE *file), (line, size, end, file))
/* clang-format on */
