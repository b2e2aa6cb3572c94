#include "guest/curand/registry.h"

#include <pthread.h>
#include <search.h>
#include <stdint.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void registry_lock(void)
{
    pthread_mutex_lock(&lock);
}

void registry_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void keep_lock_usable_in_children(void)
{
    pthread_atfork(registry_lock, registry_unlock, registry_unlock);
}

static int compare(const void *first, const void *second)
{
    return ((uintptr_t)first > (uintptr_t)second) - ((uintptr_t)first < (uintptr_t)second);
}

bool registry_has(const struct registry *registry, const void *pointer)
{
    return tfind(pointer, &registry->root, compare) != NULL;
}

bool registry_add(struct registry *registry, const void *pointer)
{
    registry_lock();
    bool is_added = tsearch(pointer, &registry->root, compare) != NULL;
    registry_unlock();
    return is_added;
}

bool registry_remove(struct registry *registry, const void *pointer)
{
    registry_lock();
    bool was_there = tdelete(pointer, &registry->root, compare) != NULL;
    registry_unlock();
    return was_there;
}
