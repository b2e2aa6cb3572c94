/*
 * No thread is cancelled inside a guest library, where it may hold a lock, or own a call whose
 * reply will be written to its stack. A request to cancel takes effect between calls.
 *
 * Exported functions run between these two, which cost no atomic operation unless the thread has
 * chosen asynchronous cancellation. cancellation.c sees to libc's cancellation points.
 */
#pragma once

#include <poll.h>
#include <pthread.h>

static inline int cancellation_defer(void)
{
    int type;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    /*
     * A signal that cancels this thread may be on its way. glibc obeys it in the next cancellation
     * point, even a disabled one, or else waits for it there. So let that be this one.
     */
    if (type != PTHREAD_CANCEL_DEFERRED)
        poll(NULL, 0, 0);
    return type;
}

static inline void cancellation_restore(int type)
{
    if (type != PTHREAD_CANCEL_DEFERRED)
        pthread_setcanceltype(type, &type);
}
