#include "host/daemon/core/loop.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"

#define LONGEST_CLOSE MILLISECOND

static int watched = -1;
static int alarm_clock = -1; /* rings for the first of the timers */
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
    alarm_clock = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    struct epoll_event no_watch = {EPOLLIN, {.ptr = NULL}};
    return (watched >= 0 && alarm_clock >= 0 &&
            epoll_ctl(watched, EPOLL_CTL_ADD, alarm_clock, &no_watch) == 0 && make_interrupter()) ||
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

/* Setting it also silences it, so it is never read. */
static void set_alarm(uint64_t due)
{
    static uint64_t set_for = NEVER;
    struct itimerspec setting = {.it_value = to_timespec(due == NEVER ? 0 : due)};
    if (due != set_for)
        timerfd_settime(alarm_clock, TFD_TIMER_ABSTIME, &setting, NULL);
    set_for = due;
}

void loop_turn(void)
{
    set_alarm(timers_next());
    struct epoll_event event;
    /* It takes ready descriptors in turns. */
    struct watch *watch = epoll_wait(watched, &event, 1, -1) == 1 ? event.data.ptr : NULL;
    if (watch)
        watch->ready(watch);
    timers_run();
}
