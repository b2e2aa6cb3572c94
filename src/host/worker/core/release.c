#include "host/worker/core/release.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"

/* Far longer than a driver takes to unload a module from an idle device. */
#define BRIEFLY (250 * MILLISECOND)

struct release {
    struct list link;
    CUcontext context;
    void (*run)(void *thing), (*finish)(void *thing);
    void *thing;
};

/* Each has a thread, which takes them in order. */
struct queue {
    struct list waiting;
    uint64_t added, done;
    bool has_thread;
};

static struct queue plain = {.waiting = {&plain.waiting, &plain.waiting}};
static struct queue in_context = {.waiting = {&in_context.waiting, &in_context.waiting}};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct list finished = {&finished, &finished};
static atomic_bool any_finished;
static atomic_uint pending;

static void *run_releases(void *argument)
{
    struct queue *queue = argument;
    pthread_mutex_lock(&lock);
    for (;;) {
        struct release *release;
        while (!(release = (struct release *)list_pop(&queue->waiting)))
            pthread_cond_wait(&changed, &lock);
        pthread_mutex_unlock(&lock);

        backend.cuCtxSetCurrent(release->context);
        release->run(release->thing);
        backend.cuCtxSetCurrent(NULL);

        pthread_mutex_lock(&lock);
        list_append(&finished, &release->link);
        any_finished = true;
        queue->done++;
        pending--;
        pthread_cond_broadcast(&changed);
    }
    return NULL;
}

void release_later(const struct context *context, void (*run)(void *thing),
                   void (*finish)(void *thing), void *thing)
{
    struct queue *queue = context ? &in_context : &plain;
    queue->has_thread = queue->has_thread || thread_start("vgpu-release", run_releases, queue);
    struct release *release = queue->has_thread ? malloc(sizeof *release) : NULL;
    if (!release) {
        releases_await();
        run(thing);
        if (finish)
            finish(thing);
        return;
    }
    *release = (struct release){
        .context = context ? context->driver : NULL, .run = run, .finish = finish, .thing = thing};
    pthread_mutex_lock(&lock);
    list_append(&queue->waiting, &release->link);
    queue->added++;
    pending++;
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&changed);
}

void releases_collect(void)
{
    while (any_finished) {
        pthread_mutex_lock(&lock);
        struct release *release = (struct release *)list_pop(&finished);
        any_finished = !list_empty(&finished);
        pthread_mutex_unlock(&lock);
        if (release->finish)
            release->finish(release->thing);
        free(release);
    }
}

bool releases_are_pending(void)
{
    return pending;
}

/* A patience of 0 has no end. */
static void await(const struct queue *queue, uint64_t patience)
{
    struct timespec until = to_timespec(clock_now() + patience);
    pthread_mutex_lock(&lock);
    uint64_t due = queue->added;
    for (int timed_out = 0; queue->done < due && !timed_out;)
        timed_out = patience ? pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &until)
                             : pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

void releases_await(void)
{
    await(&plain, 0);
    await(&in_context, 0);
}

void releases_await_briefly(void)
{
    await(&plain, 0);
    await(&in_context, BRIEFLY);
}
