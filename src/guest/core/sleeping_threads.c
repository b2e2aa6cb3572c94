#include "guest/core/sleeping_threads.h"

#include <pthread.h>

#include "base/list.h"
#include "base/range_map.h"

struct sleeper {
    struct list link; /* in listeners */
    struct range by_flag, by_arrival;
    const struct waiter *waiter;
    pthread_cond_t wake;
    bool is_asleep;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list listeners = {&listeners, &listeners};
static struct range_map callers, latest_first;
/* Raised before a sleeper's last look at its flag, and read after a flag is set. */
static atomic_uint count;

static void fall_asleep(const struct waiter *waiter)
{
    struct sleeper sleeper = {.by_flag = {.start = (uintptr_t)waiter->flag, .size = 1},
                              .by_arrival = {.start = INT64_MAX - waiter->arrival, .size = 1},
                              .waiter = waiter,
                              .wake = PTHREAD_COND_INITIALIZER,
                              .is_asleep = true};
    if (waiter->is_listener)
        list_append(&listeners, &sleeper.link);
    else
        range_map_insert(&callers, &sleeper.by_flag);
    range_map_insert(&latest_first, &sleeper.by_arrival);
    while (sleeper.is_asleep)
        pthread_cond_wait(&sleeper.wake, &lock);
    pthread_cond_destroy(&sleeper.wake);
}

static void wake(struct sleeper *sleeper)
{
    if (sleeper->waiter->is_listener)
        list_remove(&sleeper->link);
    else
        range_map_remove(&callers, &sleeper->by_flag);
    range_map_remove(&latest_first, &sleeper->by_arrival);
    sleeper->is_asleep = false;
    pthread_cond_signal(&sleeper->wake);
}

void sleepers_join(const struct waiter *waiter, bool (*is_covered)(const struct waiter *))
{
    pthread_mutex_lock(&lock);
    count++;
    if (!*waiter->flag && is_covered(waiter))
        fall_asleep(waiter);
    count--;
    pthread_mutex_unlock(&lock);
}

unsigned sleepers_count(void)
{
    return count;
}

void sleepers_wake_for(const atomic_bool *flag)
{
    if (!count)
        return;
    pthread_mutex_lock(&lock);
    struct range *found = range_map_at(&callers, (uintptr_t)flag);
    if (found)
        wake(CONTAINER_OF(found, struct sleeper, by_flag));
    pthread_mutex_unlock(&lock);
}

void sleepers_wake_listeners(void)
{
    if (!count)
        return;
    pthread_mutex_lock(&lock);
    for (struct list *link = listeners.next, *next; link != &listeners; link = next) {
        next = link->next;
        struct sleeper *sleeper = CONTAINER_OF(link, struct sleeper, link);
        if (*sleeper->waiter->flag)
            wake(sleeper);
    }
    pthread_mutex_unlock(&lock);
}

void sleepers_wake_latest(void)
{
    if (!count)
        return;
    pthread_mutex_lock(&lock);
    struct range *found = range_map_next(&latest_first, 0);
    if (found)
        wake(CONTAINER_OF(found, struct sleeper, by_arrival));
    pthread_mutex_unlock(&lock);
}

void sleepers_forget(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    list_init(&listeners);
    callers = latest_first = (struct range_map){0};
    count = 0;
}
