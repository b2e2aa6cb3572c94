/* The fields are those of version 4.0 in NVIDIA's open GPU documentation, by their first bit. */
#include "tasks.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "board.h"
#include "channel.h"
#include "interrupts.h"
#include "kernels.h"
#include "semaphore.h"

enum {
    TYPE_NO_KERNEL = 1,
    RELEASES = 3,
    FOLLOWERS = 2,
    /* The words that the hardware keeps its state in. */
    STATE = 9,
    STATE_IS_HELD = 1 << 16,
    /* Of a task's actions on a follower. */
    FOLLOWER_SCHEDULE = 1,
    FOLLOWER_COPY_AND_SCHEDULE = 3,
    FOLLOWER_DECREMENT = 4,
};

static uint64_t field(const uint32_t *task, unsigned first, unsigned width)
{
    return bits(task[first / 32], first % 32 + width - 1, first % 32);
}

static uint64_t wide_field(const uint32_t *task, unsigned first, unsigned width)
{
    return field(task, first + 32, width - 32) << 32 | task[first / 32];
}

static bool run_kernel(const uint32_t *task)
{
    struct launch launch = {
        .grid = {field(task, 1024, 32), field(task, 1056, 16), field(task, 1088, 16)},
        .block = {field(task, 1152, 16), field(task, 1168, 16), field(task, 1184, 16)},
        .shared_size = field(task, 584, 18),
    };
    return field(task, 23, 3) == TYPE_NO_KERNEL || !launch.grid[0] ||
           kernel_launch(&launch, wide_field(task, 1216, 57), wide_field(task, 1536, 51) << 6);
}

static void release(const uint32_t *task, unsigned index)
{
    uint32_t how = field(task, 320 + 16 * index, 16);
    if (!bits(how, 0, 0))
        return;
    bool is_wide = bits(how, 12, 12);
    unsigned first = 640 + 128 * index;
    semaphore_release(&(struct semaphore){
        .address = wide_field(task, first, 57),
        .payload = is_wide ? wide_field(task, first + 64, 64) : field(task, first + 64, 32),
        .is_wide = is_wide || bits(how, 2, 1) == 2,
        .has_time = bits(how, 2, 1) == 0,
        .reduction = bits(how, 4, 4) ? reduction_of_compute(bits(how, 7, 5)) : REDUCE_NOT,
    });
    if (bits(how, 11, 10))
        interrupts_raise();
}

static void copy_state(uint32_t *task)
{
    task[STATE] = field(task, 0, 16) | (field(task, 30, 1) ? STATE_IS_HELD : 0);
}

/* True if the task may run now. */
static bool apply(uint32_t *task, enum task_action action)
{
    switch (action) {
    case TASK_COPY_AND_SCHEDULE:
    case TASK_PREFETCH_COPY_AND_SCHEDULE:
        copy_state(task);
        return !task[STATE];
    case TASK_COPY_AND_HOLD:
        copy_state(task);
        task[STATE] |= STATE_IS_HELD;
        return false;
    case TASK_SCHEDULE:
    case TASK_PREFETCH_AND_SCHEDULE:
        task[STATE] &= ~STATE_IS_HELD;
        return !task[STATE];
    case TASK_DECREMENT:
        if (--task[STATE] == STATE_IS_HELD)
            task[STATE] = 0;
        return !task[STATE];
    case TASK_INCREMENT:
        task[STATE]++;
        return false;
    default:
        return false;
    }
}

static enum task_action action_on_follower(unsigned number)
{
    if (number != FOLLOWER_SCHEDULE && number != FOLLOWER_COPY_AND_SCHEDULE &&
        number != FOLLOWER_DECREMENT)
        give_up("a task has the unknown action %u on its follower", number);
    return number == FOLLOWER_SCHEDULE    ? TASK_SCHEDULE
           : number == FOLLOWER_DECREMENT ? TASK_DECREMENT
                                          : TASK_COPY_AND_SCHEDULE;
}

static void signal_task(struct buffer *ready, uint64_t address, enum task_action action)
{
    uint32_t *task = gpu_bytes(address, TASK_SIZE);
    bool runs = apply(task, action);
    trace("task %#" PRIx64 " (%#x, %#x, grid %u): action %d, state %#x\n", address, task[0],
          task[11], task[32], action, task[STATE]);
    if (runs && !buffer_append(ready, &task, sizeof task))
        give_up("out of memory");
}

void task_act(uint64_t address, enum task_action action)
{
    static struct buffer ready;
    signal_task(&ready, address, action);
    for (size_t done = 0; done < ready.size; done += sizeof(uint32_t *)) {
        uint32_t *task = *(uint32_t **)(ready.data + done);
        if (!run_kernel(task)) {
            channels_fault();
            break;
        }
        if (field(task, 378, 1))
            copy_state(task);
        for (unsigned i = 0; i < FOLLOWERS; i++)
            if (field(task, 368 + 5 * i, 1))
                signal_task(&ready, field(task, 448 + 32 * i, 32) << 8,
                            action_on_follower(field(task, 369 + 5 * i, 3)));
        for (unsigned i = 0; i < RELEASES; i++)
            release(task, i);
    }
    ready.size = 0;
}
