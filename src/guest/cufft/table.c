#include "guest/cufft/table.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct plan *plans; /* a handle is its place, counted from 1 */
static int count;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void keep_lock_usable_in_children(void)
{
    pthread_atfork(lock, unlock, unlock);
}

cufftResult table_unlock(cufftResult status)
{
    unlock();
    return status;
}

cufftResult table_add(cufftHandle *handle)
{
    lock();
    int place = 0;
    while (place < count && plans[place].is_open)
        place++;
    if (place == count) {
        struct plan *more = count < INT_MAX ? realloc(plans, (count + 1UL) * sizeof *plans) : NULL;
        if (!more)
            return table_unlock(CUFFT_ALLOC_FAILED);
        plans = more;
        count++;
    }
    plans[place] = (struct plan){.is_open = true};
    *handle = place + 1;
    return table_unlock(CUFFT_SUCCESS);
}

struct plan *table_lock(cufftHandle handle)
{
    lock();
    if (handle > 0 && handle <= count && plans[handle - 1].is_open)
        return &plans[handle - 1];
    unlock();
    return NULL;
}

bool table_read(cufftHandle handle, struct plan *copy)
{
    const struct plan *plan = table_lock(handle);
    if (!plan)
        return false;
    *copy = *plan;
    unlock();
    return true;
}
