#include "host/daemon/loop.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"

static int watched = -1;

bool loop_init(struct error *error)
{
    watched = epoll_create1(EPOLL_CLOEXEC);
    return watched >= 0 || fail(error, "cannot wait for events: %s", strerror(errno));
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
    close(watch->fd);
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
