/* Operations that read the machine's state or other lanes, and are not worth vector code. */
#include <time.h>

#include "softgpu/ptx/run/machine.h"

static void fill(uint32_t *row, uint32_t value)
{
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        row[lane] = value;
}

static void fill_thread_indexes(uint32_t *row, const struct warp *warp, unsigned axis)
{
    const uint32_t *size = warp->executor->specials + SPECIAL_BLOCK_SIZE;
    uint32_t first = warp->index * WARP_SIZE;
    uint32_t index[3] = {first % size[0], first / size[0] % size[1], first / size[0] / size[1]};
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        row[lane] = index[axis];
        for (unsigned i = 0; ++index[i] == size[i] && i < 2; i++)
            index[i] = 0;
    }
}

HANDLER(run_special)
{
    uint32_t *row = ROW(0);
    if (op->immediate < SPECIAL_BLOCK_SIZE) {
        fill_thread_indexes(row, warp, op->immediate);
    } else if (op->immediate == SPECIAL_LANE) {
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            row[lane] = lane;
    } else {
        fill(row,
             op->immediate == SPECIAL_WARP ? warp->index : warp->executor->specials[op->immediate]);
    }
    return NEXT;
}

/* The device's clock ticks once a nanosecond. */
HANDLER(run_clock)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t nanoseconds = (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
    fill(ROW(0), (uint32_t)nanoseconds);
    fill(ROW(1), (uint32_t)(nanoseconds >> 32));
    return NEXT;
}

HANDLER(run_stack_top)
{
    memcpy(ROW(0), warp->stack_tops, ROW_BYTES);
    return NEXT;
}

HANDLER(run_barrier_count)
{
    fill(ROW(0), warp->tally[0]);
    fill(ROW(1), warp->tally[1]);
    return NEXT;
}

/* The lane that a shuffle reads, or -1 if it is out of range. */
static int shuffle_source(enum shuffle mode, int lane, uint32_t b, uint32_t c)
{
    int offset = (int)(b & 31), segment = (int)(c >> 8 & 31);
    int first = lane & segment, limit = first | ((int)(c & 31) & ~segment);
    if (mode == SHUFFLE_UP)
        return lane - offset >= limit ? lane - offset : -1;
    int from = mode == SHUFFLE_DOWN        ? lane + offset
               : mode == SHUFFLE_BUTTERFLY ? lane ^ offset
                                           : first | (offset & ~segment);
    return from <= limit ? from : -1;
}

HANDLER(run_shuffle)
{
    uint32_t values[WARP_SIZE];
    memcpy(values, exchanged(warp, ROW(1), 0), ROW_BYTES);
    for (int lane = 0; lane < WARP_SIZE; lane++) {
        int from = shuffle_source(op->immediate, lane, ROW(2)[lane], ROW(3)[lane]);
        ROW(0)[lane] = values[from < 0 ? lane : from];
    }
    return op + 1;
}

HANDLER(run_shuffle_valid)
{
    for (int lane = 0; lane < WARP_SIZE; lane++)
        ROW(0)
    [lane] = shuffle_source(op->immediate, lane, ROW(1)[lane], ROW(2)[lane]) < 0 ? 0 : UINT32_MAX;
    return NEXT;
}

HANDLER(run_match)
{
    uint32_t alike[WARP_SIZE] = {0};
    const uint32_t *low = exchanged(warp, ROW(1), 0), *high = exchanged(warp, ROW(2), 1);
    FOR_EACH_LANE (lane, warp->active)
        for (unsigned other = 0; other < WARP_SIZE; other++)
            alike[lane] |= (uint32_t)(lane_pair(low, high, lane) == lane_pair(low, high, other))
                           << other;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        ROW(0)[lane] = alike[lane] & ROW(3)[lane] & (warp->active | warp->party);
    return op + 1;
}

static uint32_t reduce(const uint32_t *values, uint32_t members, union options options)
{
    uint32_t total = values[__builtin_ctz(members)];
    FOR_EACH_LANE (lane, members & (members - 1))
        total = (uint32_t)scalar_combine(total, values[lane], 0, options);
    return total;
}

HANDLER(run_reduce)
{
    uint32_t values[WARP_SIZE], reduced = 0, total = 0;
    memcpy(values, exchanged(warp, ROW(1), 0), ROW_BYTES);
    FOR_EACH_LANE (lane, warp->active) {
        uint32_t members = (ROW(2)[lane] & (warp->active | warp->party)) | 1U << lane;
        if (members != reduced)
            total = reduce(values, members, (union options){.word = op->immediate});
        reduced = members;
        ROW(0)[lane] = total;
    }
    return op + 1;
}

handler_table lane_handlers = {
    [OP_SPECIAL] = run_special,     [OP_CLOCK] = run_clock,
    [OP_STACK_TOP] = run_stack_top, [OP_BARRIER_COUNT] = run_barrier_count,
    [OP_SHUFFLE] = run_shuffle,     [OP_SHUFFLE_VALID] = run_shuffle_valid,
    [OP_MATCH] = run_match,         [OP_REDUCE] = run_reduce,
};
