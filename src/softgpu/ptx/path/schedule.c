/*
 * When no warp can leave its path and all meet at every barrier, the order of their turns is the
 * same in each block. It is then listed once, and barriers need no bookkeeping.
 */
#include "softgpu/ptx/path/walker.h"

static bool ends_turn(const struct op *op, const struct cpu *cpu)
{
    return op->run == cpu->handlers[OP_PATH_BARRIER] || op->run == cpu->handlers[OP_PATH_EXIT];
}

void list_turns(struct ptx_executor *executor, struct paths *paths)
{
    const struct cpu *cpu = executor->kernel->cpu;
    const struct op *next[MAX_WARPS];
    uint32_t live = (uint32_t)low_bits(UINT64_MAX, executor->warp_count), count = 0;
    FOR_EACH_LANE (i, live)
        next[i] = executor->warps[i].start;
    while (live) {
        FOR_EACH_LANE (i, live) {
            const struct op *first = next[i], *last = first;
            while (!ends_turn(last, cpu))
                last++;
            if (count == MAX_TURNS)
                return;
            if (last != first)
                paths->turns[count++] = (struct turn){first, &executor->warps[i]};
            if (last->run == cpu->handlers[OP_PATH_EXIT])
                live &= ~(1U << i);
            next[i] = last + 1;
        }
    }
    executor->turns = paths->turns;
    executor->turn_count = count;
}
