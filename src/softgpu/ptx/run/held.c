/*
 * Holds back the results of reductions until their launch ends.
 *
 * A GPU runs thousands of blocks at once, so a kernel in which every block reads one vector and
 * stores one sum works there even if the sums overwrite the vector. PTX does not promise that, but
 * programs rely on it. A store that no instruction can observe may be as late as we like.
 */
#include <stdlib.h>

#include "softgpu/ptx/path/path.h"

enum {
    MAX_STORING_LANES = 4,
    MAX_STORES_IN_LAUNCH = 1 << 17
};

struct ptx_store_batch {
    struct ptx_store_batch *next;
    uint32_t count;
    struct held_store stores[];
};

static void write_out(const struct held_store *stores, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (stores[i].bytes == sizeof(uint32_t))
            memcpy(stores[i].host, stores[i].words, sizeof(uint32_t));
        else
            memcpy(stores[i].host, stores[i].words, stores[i].bytes);
}

void hand_over_stores(struct ptx_executor *executor)
{
    struct ptx_held_stores *held = executor->launch->held_stores;
    uint32_t count = executor->held_count;
    executor->held_count = 0;
    if (!count)
        return;
    size_t size = count * sizeof *executor->held;
    struct ptx_store_batch *batch = atomic_fetch_add(&held->count, count) < MAX_STORES_IN_LAUNCH
                                        ? malloc(sizeof *batch + size)
                                        : NULL;
    if (!batch) {
        write_out(executor->held, count);
        return;
    }
    batch->count = count;
    memcpy(batch->stores, executor->held, size);
    batch->next = atomic_exchange(&held->batches, batch);
}

void ptx_release_stores(struct ptx_held_stores *held)
{
    for (struct ptx_store_batch *batch = atomic_exchange(&held->batches, NULL), *next; batch;
         batch = next) {
        next = batch->next;
        write_out(batch->stores, batch->count);
        free(batch);
    }
    held->count = 0;
}

/* After a block's first held store the rest are held too, which keeps them in order. */
bool begin_holding(struct ptx_executor *executor, uint32_t lanes)
{
    uint32_t beyond_a_few = lanes;
    for (unsigned i = 0; i < MAX_STORING_LANES; i++)
        beyond_a_few &= beyond_a_few - 1;
    if (!executor->launch->held_stores || (!executor->block_holds && beyond_a_few))
        return false;
    executor->block_holds = true;
    if (executor->held_count > MAX_HELD_STORES - WARP_SIZE) {
        write_out(executor->held, executor->held_count);
        executor->held_count = 0;
    }
    return true;
}

static void hold_lane(const struct op *op, const uint8_t *rows, struct ptx_executor *executor,
                      unsigned lane, uint8_t *host)
{
    executor->held[executor->held_count++] = (struct held_store){
        host, op->variant, {ROW(2)[lane], ROW(3)[lane], ROW(4)[lane], ROW(5)[lane]}};
}

void hold_lanes(const struct op *op, const uint8_t *rows, struct ptx_executor *executor,
                uint8_t *base, const uint32_t *offsets, uint32_t lanes)
{
    FOR_EACH_LANE (lane, lanes)
        hold_lane(op, rows, executor, lane, base + offsets[lane]);
}

const struct op *hold_by_lane(const struct op *op, uint8_t *rows, struct warp *warp)
{
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t address = lane_pair(ROW(0), ROW(1), lane) + (int32_t)op->immediate;
        if (address >> 32 >= WINDOW_SHARED)
            return warp_fault(warp, op, lane, PTX_ILLEGAL_ADDRESS,
                              "st.global was given an address outside global memory");
        uint8_t *host = locate_lane(warp, op, lane, SPACE_GENERIC, address, op->variant, true);
        if (!host)
            return NULL;
        hold_lane(op, rows, warp->executor, lane, host);
    }
    return op + 2;
}

HANDLER(run_direct_hold)
{
    if (!begin_holding(warp->executor, op->block))
        return NEXT;
    hold_lanes(op, rows, warp->executor, direct_base(op, warp), ROW(0), op->block);
    return op + 2;
}

handler_table held_handlers = {[OP_DIRECT_HOLD] = run_direct_hold};
