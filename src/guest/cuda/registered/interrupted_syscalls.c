#include "guest/cuda/registered/interrupted_syscalls.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    /* The kernel's ERESTARTNOHAND: start the call again, unless a signal handler runs first. */
    RESTART_UNLESS_HANDLED = 514,
    /* The flags "zero" and "negative". No result sets both, so they last only as long as the call.
     */
    RESTARTED = 0xc0,
    EPOLL_PWAIT2 = 441,
    SLOTS = 1 << 16,
};

/* A call that starts again has its whole timeout again, and so might never reach it. */
static uint64_t first_interrupted[SLOTS];

struct timeout {
    double seconds; /* 0 if there is none */
    long result;
};

static struct timeout read_timeout(uint64_t address, long result)
{
    const struct timespec *time = (const struct timespec *)address;
    return (struct timeout){time ? (double)time->tv_sec + (double)time->tv_nsec / 1e9 : 0, result};
}

static struct timeout socket_timeout(uint64_t socket, int option, long result)
{
    struct timeval time = {0};
    syscall(SYS_getsockopt, socket, SOL_SOCKET, option, &time, &(socklen_t){sizeof time});
    return (struct timeout){(double)time.tv_sec + (double)time.tv_usec / 1e6, result};
}

static struct timeout find_timeout(const struct user_regs_struct *registers)
{
    switch (registers->orig_rax) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (struct timeout){(int)registers->r10 / 1e3, 0};
    case EPOLL_PWAIT2:
        return read_timeout(registers->r10, 0);
    case SYS_io_getevents:
        return read_timeout(registers->r8, 0);
    case SYS_rt_sigtimedwait:
        return read_timeout(registers->rdx, -EAGAIN);
    case SYS_semtimedop:
        return read_timeout(registers->r10, -EAGAIN);
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4:
        return socket_timeout(registers->rdi, SO_RCVTIMEO, -EAGAIN);
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
        return socket_timeout(registers->rdi, SO_SNDTIMEO, -EAGAIN);
    case SYS_connect:
        return socket_timeout(registers->rdi, SO_SNDTIMEO, -EINPROGRESS);
    default:
        return (struct timeout){0};
    }
}

bool interruption_hide(pid_t thread, struct user_regs_struct *registers, uint64_t now)
{
    if ((long)registers->orig_rax < 0 || (long)registers->rax != -EINTR ||
        registers->orig_rax == SYS_close)
        return false;
    uint64_t *since = &first_interrupted[thread % SLOTS];
    if ((registers->eflags & RESTARTED) != RESTARTED)
        *since = now;
    struct timeout timeout = find_timeout(registers);
    bool is_over = timeout.seconds > 0 && (double)(now - *since) / SECOND >= timeout.seconds;
    registers->rax = is_over ? timeout.result : -RESTART_UNLESS_HANDLED;
    registers->eflags = is_over ? registers->eflags & ~RESTARTED : registers->eflags | RESTARTED;
    return true;
}
