#include "softgpu/queue.h"

#include <stdlib.h>

#include "base/thread.h"
#include "softgpu/log.h"

#define LARGEST_BACKLOG (64 * MIB)

struct stream *queue_create(struct context *context, bool blocking)
{
    struct stream *stream = malloc(sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (struct stream){.context = context, .next = context->streams, .blocking = blocking};
    stream->bell = driver_new_bell();
    context->streams = stream;
    return stream;
}

static void free_stream(struct stream *stream)
{
    struct stream **link = &stream->context->streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    free(stream);
}

void queue_close(struct stream *stream)
{
    stream->closed = true;
    if (stream->has_thread)
        driver_ring(stream->bell);
    else
        free_stream(stream);
}

static void run_head(struct stream *stream)
{
    struct context *context = stream->context;
    struct command *command = stream->head;
    if (command_wait(command->after, context) == CUDA_SUCCESS && command_has_effect(command)) {
        command->running = true;
        driver_unlock(CUDA_SUCCESS);
        command_run(command, context);
        driver_lock();
    }
    context->backlog -= command->size;
    stream->head = command->next;
    if (!stream->head)
        stream->tail = NULL;
    command_finish(command);
    command_release(command);
}

static void *serve(void *argument)
{
    struct stream *stream = argument;
    driver_forbid_calls();
    driver_lock();
    while (stream->head || !stream->closed) {
        if (stream->head)
            run_head(stream);
        else
            driver_wait(stream->bell);
    }
    free_stream(stream);
    driver_unlock(CUDA_SUCCESS);
    return NULL;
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
    bool held_up = stream->head || (command->after && !command->after->done);
    if (!held_up && !command_has_effect(command)) {
        command_finish(command);
        command_release(command);
        return CUDA_SUCCESS;
    }
    if (!stream->has_thread && !thread_start("vgpu-stream", serve, stream)) {
        command_release(command);
        return refuse(CUDA_ERROR_OPERATING_SYSTEM,
                      "cannot start a thread for a stream. Raise the host's limit on processes");
    }
    stream->has_thread = true;

    stream->context->backlog += command->size;
    command->sequence = ++stream->context->commands_queued;
    *(stream->tail ? &stream->tail->next : &stream->head) = command;
    stream->tail = command;
    driver_ring(stream->bell);
    return CUDA_SUCCESS;
}

/* An unfinished command that was queued no later than the limit; a queue's last, if possible. */
static struct command *find_unfinished(const struct context *context, uint64_t limit)
{
    for (const struct stream *stream = context->streams; stream; stream = stream->next)
        if (stream->head && stream->head->sequence <= limit)
            return stream->tail->sequence <= limit ? stream->tail : stream->head;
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
