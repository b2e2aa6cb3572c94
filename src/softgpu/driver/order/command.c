#include "softgpu/driver/order/command.h"

#include <stdlib.h>

#include "base/clock.h"
#include "softgpu/driver/core/usage.h"
#include "softgpu/driver/core/variant.h"

void *command_create(enum command_kind kind, size_t size,
                     void (*run)(const struct command *, struct context *))
{
    struct command *command = malloc(size);
    if (command)
        *command = (struct command){.kind = kind,
                                    .size = size,
                                    .calls_host = kind == COMMAND_HOST || kind == COMMAND_WORDS,
                                    .run = run,
                                    .references = 1};
    return command;
}

struct command *command_retain(struct command *command)
{
    if (command)
        command->references++;
    return command;
}

void command_release(struct command *command)
{
    while (command && --command->references == 0) {
        struct command *after = command->after;
        if (command->dispose)
            command->dispose(command);
        free(command);
        command = after;
    }
}

bool command_has_effect(const struct command *command)
{
    return command->calls_host || (variant.does_work && command->run);
}

void command_run(const struct command *command, struct context *context)
{
    bool is_kernel = command->kind == COMMAND_KERNEL;
    bool uses_memory =
        is_kernel || command->kind == COMMAND_COPY || command->kind == COMMAND_MEMSET;
    if (is_kernel)
        usage_begin(context->device->ordinal, ACTIVITY_KERNELS);
    if (uses_memory)
        usage_begin(context->device->ordinal, ACTIVITY_MEMORY);
    command->run(command, context);
    if (uses_memory)
        usage_end(context->device->ordinal, ACTIVITY_MEMORY);
    if (is_kernel)
        usage_end(context->device->ordinal, ACTIVITY_KERNELS);
}

void command_finish(struct command *command)
{
    command->running = false;
    command->done = true;
    if (command->kind == COMMAND_MARK)
        command->done_ns = clock_now();
    command_release(command->after);
    command->after = NULL;
    if (command->bell)
        driver_ring(command->bell);
}

void command_await_news(struct command *command)
{
    if (!command->bell)
        command->bell = driver_new_bell();
    driver_wait(command->bell);
}

/* A running copy may be using the waiter's own buffer, so even a fault does not end that wait. */
static bool is_abandoned(const struct command *command, const struct context *context)
{
    return context->fault && !(command->running && command->kind == COMMAND_COPY);
}

CUresult command_wait(struct command *command, struct context *context)
{
    if (!command_retain(command))
        return context->fault;
    while (!command->done && !is_abandoned(command, context))
        command_await_news(command);
    command_release(command);
    return context->fault;
}
