#include "softgpu/driver/work/stream_memory.h"

#include <sched.h>

#include "base/clock.h"
#include "softgpu/driver/core/log.h"
#include "softgpu/driver/memory/memory.h"
#include "softgpu/driver/order/stream.h"

enum {
    LARGEST_BATCH = 255
};

#define SPIN_TIME (100 * MICROSECOND)
#define LONGEST_NAP MILLISECOND

struct step {
    bool is_wait;
    uint32_t value;
    uint64_t address;
};

struct batch {
    struct command command;
    unsigned count;
    struct step steps[];
};

static void await_value(const _Atomic uint32_t *word, uint32_t value, const struct context *context)
{
    uint64_t began = clock_now();
    while (*word != value && !context->stopped) {
        uint64_t waited = clock_now() - began;
        struct timespec nap = to_timespec(min_u64(waited / 32, LONGEST_NAP));
        if (waited < SPIN_TIME)
            sched_yield();
        else
            nanosleep(&nap, NULL);
    }
}

static void run_batch(const struct command *command, struct context *context)
{
    const struct batch *batch = (const struct batch *)command;
    for (const struct step *step = batch->steps; step < batch->steps + batch->count; step++) {
        _Atomic uint32_t *word =
            (_Atomic uint32_t *)memory_access(context, context->device, "a stream memory operation",
                                              step->address, sizeof *word, !step->is_wait);
        if (!word)
            return;
        if (step->is_wait)
            await_value(word, step->value, context);
        else
            *word = step->value;
    }
}

static CUresult take_step(const CUstreamBatchMemOpParams *given, struct device *device,
                          struct step *step)
{
    if (given->operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 && !given->writeValue.flags)
        *step = (struct step){false, given->writeValue.value, given->writeValue.address};
    else if (given->operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 &&
             given->waitValue.flags == CU_STREAM_WAIT_VALUE_EQ)
        *step = (struct step){true, given->waitValue.value, given->waitValue.address};
    else
        return refuse(CUDA_ERROR_NOT_SUPPORTED,
                      "this device's streams only write 32-bit words, and wait for equal ones");
    if (step->address % sizeof step->value ||
        !address_map_bytes(device, step->address, sizeof step->value, !step->is_wait))
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "a stream memory operation needs an aligned word that the device can reach");
    return CUDA_SUCCESS;
}

CUresult stream_memory_command(struct device *device, const CUDA_BATCH_MEM_OP_NODE_PARAMS *given,
                               struct command **command)
{
    unsigned count = given->count;
    if (given->flags || count > LARGEST_BATCH || (count && !given->paramArray))
        return CUDA_ERROR_INVALID_VALUE;
    struct batch *batch =
        command_create(COMMAND_WORDS, sizeof *batch + count * sizeof *batch->steps, run_batch);
    if (!batch)
        return CUDA_ERROR_OUT_OF_MEMORY;
    batch->count = count;
    CUresult result = CUDA_SUCCESS;
    for (unsigned i = 0; i < count && !result; i++)
        result = take_step(&given->paramArray[i], device, &batch->steps[i]);
    if (result)
        command_release(&batch->command);
    else
        *command = &batch->command;
    return result;
}

static CUresult submit_batch(CUstream handle, const CUDA_BATCH_MEM_OP_NODE_PARAMS *given)
{
    struct stream *stream;
    struct command *command;
    CUresult result = stream_find(handle, &stream);
    if (!result)
        result = stream_memory_command(stream->context->device, given, &command);
    return result ? result : stream_submit(stream, command);
}

CUresult cuStreamBatchMemOp(CUstream stream, unsigned count, CUstreamBatchMemOpParams *steps,
                            unsigned flags)
{
    CUDA_BATCH_MEM_OP_NODE_PARAMS given = {.count = count, .paramArray = steps, .flags = flags};
    driver_lock();
    return driver_unlock(submit_batch(stream, &given));
}
