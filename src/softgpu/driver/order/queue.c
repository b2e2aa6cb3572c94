#include "softgpu/driver/order/queue.h"

#include <stdlib.h>

#include "base/thread.h"
#include "softgpu/driver/core/log.h"

#define LARGEST_BACKLOG (64 * MIB)

enum {
    MOST_IDLE_RUNNERS = 16
};

/* A thread that runs one stream at a time, until that is empty or has to wait for another. */
struct runner {
    struct runner *next;
    unsigned bell;
    bool is_summoned;
};

static struct list ready = {&ready, &ready};
static struct runner *idle_runners;
static unsigned idle_count;
static bool runner_is_coming;

static void *serve(void *unused);

struct stream *queue_create(struct context *context, bool blocking)
{
    struct stream *stream = malloc(sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (struct stream){.context = context, .blocking = blocking};
    list_init(&stream->busy_link);
    list_init(&stream->unfollowed_link);
    list_init(&stream->capture_link);
    return stream;
}

void queue_close(struct stream *stream)
{
    stream->closed = true;
    if (!stream->head)
        free(stream);
}

/* Any command may block, so a ready stream never waits for a runner that is busy. */
static bool summon_runner(void)
{
    if (!runner_is_coming && idle_runners) {
        idle_runners->is_summoned = runner_is_coming = true;
        driver_ring(idle_runners->bell);
        idle_runners = idle_runners->next;
        idle_count--;
    }
    runner_is_coming = runner_is_coming || thread_start("vgpu-stream", serve, NULL);
    return runner_is_coming;
}

static bool must_wait(const struct command *command)
{
    return command->after && !command->after->done;
}

static void park(struct stream *stream)
{
    stream->next_parked = stream->head->after->parked;
    stream->head->after->parked = stream;
}

static void finish(struct command *command)
{
    for (struct stream *stream = command->parked; stream; stream = stream->next_parked)
        list_append(&ready, &stream->ready_link);
    command_finish(command);
    command_release(command);
}

static void run_head(struct stream *stream)
{
    struct context *context = stream->context;
    struct command *command = stream->head;
    if (!context->fault && command_has_effect(command)) {
        if (!list_empty(&ready))
            summon_runner();
        command->running = true;
        driver_unlock(CUDA_SUCCESS);
        command_run(command, context);
        driver_lock();
    }
    context->backlog -= command->size;
    stream->head = command->next;
    finish(command);
}

static void run_stream(struct stream *stream)
{
    while (stream->head && !must_wait(stream->head))
        run_head(stream);
    if (stream->head) {
        park(stream);
        return;
    }
    stream->tail = NULL;
    list_remove(&stream->busy_link);
    list_remove(&stream->unfollowed_link);
    if (stream->closed)
        free(stream);
}

static void rest(struct runner *runner)
{
    runner->next = idle_runners;
    runner->is_summoned = false;
    idle_runners = runner;
    idle_count++;
    while (!runner->is_summoned)
        driver_wait(runner->bell);
}

static void *serve(void *unused)
{
    driver_forbid_calls();
    driver_lock();
    struct runner runner = {.bell = driver_new_bell()};
    for (;;) {
        runner_is_coming = false;
        for (struct list *link; (link = list_pop(&ready));)
            run_stream(CONTAINER_OF(link, struct stream, ready_link));
        if (idle_count == MOST_IDLE_RUNNERS)
            break;
        rest(&runner);
    }
    driver_unlock(CUDA_SUCCESS);
    return unused;
}

CUresult queue_wait_for_room(struct stream *stream)
{
    CUresult result = CUDA_SUCCESS;
    while (!result && stream->head && stream->context->backlog > LARGEST_BACKLOG)
        result = command_wait(stream->head, stream->context);
    return result;
}

CUresult queue_push(struct stream *stream, struct command *command)
{
    if (!command)
        return CUDA_ERROR_OUT_OF_MEMORY;
    bool is_due = !stream->head && !must_wait(command);
    if (is_due && !command_has_effect(command)) {
        finish(command);
        return CUDA_SUCCESS;
    }
    if (is_due && !summon_runner()) {
        command_release(command);
        return refuse(CUDA_ERROR_OPERATING_SYSTEM,
                      "cannot start a thread for a stream. Raise the host's limit on processes");
    }
    struct context *context = stream->context;
    context->backlog += command->size;
    command->sequence = ++context->commands_queued;
    *(stream->tail ? &stream->tail->next : &stream->head) = command;
    stream->tail = command;
    if (stream->blocking && stream != context->legacy && list_empty(&stream->unfollowed_link))
        list_append(&context->unfollowed, &stream->unfollowed_link);
    if (stream->head != command)
        return CUDA_SUCCESS;
    list_append(&context->busy_streams, &stream->busy_link);
    if (is_due)
        list_append(&ready, &stream->ready_link);
    else
        park(stream);
    return CUDA_SUCCESS;
}

/* An unfinished command that was queued no later than the limit; a queue's last, if possible. */
static struct command *find_unfinished(const struct context *context, uint64_t limit)
{
    const struct list *busy = &context->busy_streams;
    for (struct list *link = busy->next; link != busy; link = link->next) {
        const struct stream *stream = CONTAINER_OF(link, struct stream, busy_link);
        if (stream->head->sequence <= limit)
            return stream->tail->sequence <= limit ? stream->tail : stream->head;
    }
    return NULL;
}

static void wait_for_queued(struct context *context, bool until_fault)
{
    uint64_t limit = context->commands_queued;
    while (!(until_fault && context->fault)) {
        struct command *command = find_unfinished(context, limit);
        if (!command)
            return;
        command_await_news(command);
    }
}

CUresult queues_wait(struct context *context)
{
    wait_for_queued(context, true);
    return context->fault;
}

void queues_drain(struct context *context)
{
    wait_for_queued(context, false);
}

void queues_drain_everywhere(void)
{
    for (int i = 0; i < device_count; i++) {
        struct context *context = context_of(&devices[i]);
        if (context->device)
            queues_drain(context);
    }
}
