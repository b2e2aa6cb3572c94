#include "guest/curand/pieces.h"

#include <pthread.h>

#include "base/util.h"

/* Half of the worker's, which other libraries share. */
#define ROOM (16 * MIB)

static struct room {
    pthread_mutex_t lock;
    pthread_cond_t given_back;
    size_t taken;
} room = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};

static void forget_other_threads(void)
{
    room = (struct room){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};
}

__attribute__((constructor)) static void prepare_for_children(void)
{
    pthread_atfork(NULL, NULL, forget_other_threads);
}

void pieces_await_room(size_t size)
{
    pthread_mutex_lock(&room.lock);
    while (room.taken + size > ROOM)
        pthread_cond_wait(&room.given_back, &room.lock);
    room.taken += size;
    pthread_mutex_unlock(&room.lock);
}

void pieces_give_back_room(size_t size)
{
    pthread_mutex_lock(&room.lock);
    room.taken -= size;
    pthread_cond_broadcast(&room.given_back);
    pthread_mutex_unlock(&room.lock);
}
