#include "engine.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/thread.h"
#include "board.h"
#include "channel.h"

#define LONGEST_NAP (2 * MILLISECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint waiting;

void engine_lock(void)
{
    waiting++;
    pthread_mutex_lock(&lock);
    waiting--;
}

void engine_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* The doorbell is a plain store, so it has to look. It naps for a part of the time it has idled. */
static void *run(void *unused)
{
    for (uint64_t last_work = clock_now();;) {
        pthread_mutex_lock(&lock);
        bool worked = channels_advance();
        pthread_mutex_unlock(&lock);
        if (worked)
            last_work = clock_now();
        struct timespec nap = to_timespec(min_u64((clock_now() - last_work) / 16, LONGEST_NAP));
        if (!worked || waiting)
            nanosleep(&nap, NULL);
    }
    return unused;
}

void engine_start(void)
{
    static bool started;
    if (!started && !thread_start("stand-in", run, NULL))
        give_up("cannot start a thread");
    started = true;
}
