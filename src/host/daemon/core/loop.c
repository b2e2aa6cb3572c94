#include "host/daemon/core/loop.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"

#define LONGEST_CLOSE MILLISECOND

static int watched = -1;
static timer_t interrupter;

static void ignore(int signal)
{
    (void)signal;
}

static bool make_interrupter(void)
{
    struct sigaction action = {.sa_handler = ignore, .sa_flags = SA_RESTART};
    sigaddset(&action.sa_mask, SIGURG);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    return sigaction(SIGURG, &action, NULL) == 0 &&
           sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL) == 0 &&
           timer_create(CLOCK_MONOTONIC, &event, &interrupter) == 0;
}

static void interrupt_every(uint64_t interval)
{
    struct timespec time = to_timespec(interval);
    timer_settime(interrupter, 0, &(struct itimerspec){time, time}, NULL);
}

bool loop_init(struct error *error)
{
    watched = epoll_create1(EPOLL_CLOEXEC);
    return (watched >= 0 && make_interrupter()) ||
           fail(error, "cannot wait for events: %s", strerror(errno));
}

bool loop_add(struct watch *watch, struct error *error)
{
    struct epoll_event event = {EPOLLIN, {.ptr = watch}};
    return epoll_ctl(watched, EPOLL_CTL_ADD, watch->fd, &event) == 0 ||
           fail(error, "cannot watch a descriptor: %s. Check the limit on open files.",
                strerror(errno));
}

void loop_await_room(struct watch *watch)
{
    epoll_ctl(watched, EPOLL_CTL_MOD, watch->fd, &(struct epoll_event){EPOLLOUT, {.ptr = watch}});
}

void loop_remove(struct watch *watch)
{
    epoll_ctl(watched, EPOLL_CTL_DEL, watch->fd, NULL);
}

void loop_close(struct watch *watch)
{
    /* Closing is not enough while a child holds a copy. */
    loop_remove(watch);
    /* A peer may have sent a socket that lingers, and only a signal ends the wait for that. */
    interrupt_every(LONGEST_CLOSE);
    close(watch->fd);
    interrupt_every(0);
    watch->fd = -1;
}

void loop_turn(uint64_t until)
{
    uint64_t now = clock_now();
    struct timespec left = to_timespec(until > now ? until - now : 0);
    struct epoll_event event;
    /* epoll_wait alone counts in whole milliseconds. It takes ready descriptors in turns. */
    if (ppoll(&(struct pollfd){watched, POLLIN, 0}, 1, until == NEVER ? NULL : &left, NULL) > 0 &&
        epoll_wait(watched, &event, 1, 0) == 1) {
        struct watch *watch = event.data.ptr;
        watch->ready(watch);
    }
}
