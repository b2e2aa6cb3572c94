#include "softgpu/driver/core/pool.h"

#include <sched.h>

#include "base/clock.h"
#include "base/thread.h"

enum {
    SPIN_NS = 100 * MICROSECOND, /* longer than the gap between a graph's kernels */
    SHARES_PER_THREAD = 4,
    LARGEST_SHARE = 256,
};

/* Lives on its stream's stack. */
struct task {
    struct task *next;
    struct context *context;
    pool_function *function;
    const void *job;
    uint64_t count;
    _Atomic uint64_t claimed;
    atomic_uint helpers;
};

static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static pthread_cond_t task_posted = PTHREAD_COND_INITIALIZER;
static pthread_cond_t helper_left = PTHREAD_COND_INITIALIZER;
static struct task *tasks;
static atomic_uint tasks_posted;
static _Thread_local unsigned lane;

unsigned pool_lane(void)
{
    return lane;
}

/* Shares shrink towards the end, so that the threads finish together. */
static void work_on(struct task *task)
{
    uint64_t parts = task->context->device->multiprocessors * SHARES_PER_THREAD;
    uint64_t first = task->claimed;
    while (first < task->count && !task->context->stopped) {
        uint64_t share = min_u64((task->count - first) / parts + 1, LARGEST_SHARE);
        if (!atomic_compare_exchange_weak(&task->claimed, &first, first + share))
            continue;
        task->function(task->job, task->context, first, share);
        first = task->claimed;
    }
}

/* Yields while it spins, because the thread that it waits for may need this very core. */
static void spin_while_equal(const atomic_uint *value, unsigned old)
{
    uint64_t deadline = clock_now() + SPIN_NS;
    while (*value == old && clock_now() < deadline)
        sched_yield();
}

static struct task *find_open_task(void)
{
    struct task *task = tasks;
    while (task && (task->claimed >= task->count || task->context->stopped))
        task = task->next;
    return task;
}

static void await_task(void)
{
    unsigned seen = tasks_posted;
    pthread_mutex_unlock(&lock);
    spin_while_equal(&tasks_posted, seen);
    pthread_mutex_lock(&lock);
    while (tasks_posted == seen)
        pthread_cond_wait(&task_posted, &lock);
}

static void help_with(struct task *task)
{
    task->helpers++;
    pthread_mutex_unlock(&lock);
    work_on(task);
    pthread_mutex_lock(&lock);
    /* The task may be gone as soon as its last helper has left. */
    if (--task->helpers == 0)
        pthread_cond_broadcast(&helper_left);
}

static void *help(void *lane_number)
{
    lane = (unsigned)(uintptr_t)lane_number;
    pthread_mutex_lock(&lock);
    for (;;) {
        struct task *task = find_open_task();
        if (task)
            help_with(task);
        else
            await_task();
    }
    return NULL;
}

/* Without helpers the work is only slower. */
static void start_helpers(void)
{
    for (uintptr_t i = 1; i < devices[0].multiprocessors; i++)
        thread_start("vgpu-blocks", help, (void *)i);
}

static void post(struct task *task)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_helpers);
    pthread_mutex_lock(&lock);
    task->next = tasks;
    tasks = task;
    tasks_posted++;
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&task_posted);
}

static void withdraw(struct task *task)
{
    for (unsigned helpers = task->helpers, before = UINT32_MAX; helpers && helpers < before;
         before = helpers, helpers = task->helpers)
        spin_while_equal(&task->helpers, helpers);

    pthread_mutex_lock(&lock);
    struct task **link = &tasks;
    while (*link != task)
        link = &(*link)->next;
    *link = task->next;
    while (task->helpers)
        pthread_cond_wait(&helper_left, &lock);
    pthread_mutex_unlock(&lock);
}

void pool_run(struct context *context, pool_function *function, const void *job, uint64_t count)
{
    struct task task = {.context = context, .function = function, .job = job, .count = count};
    bool shared = count > 1 && context->device->multiprocessors > 1;
    if (shared)
        post(&task);
    work_on(&task);
    if (shared)
        withdraw(&task);
}
