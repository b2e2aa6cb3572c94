/*
 * Schedules the lanes of one warp. The group at the lowest block runs, so diverged lanes rejoin.
 * A group that loops for long gives way to the others, so lanes can wait for each other.
 */
#include "softgpu/ptx/run/machine.h"

/* A loop that reads what other threads write gives way much sooner. */
enum {
    POLL_COST = TURN_BUDGET / 8
};

static void park(struct warp *warp, uint32_t block, uint32_t lanes, enum group_state state)
{
    if (lanes)
        warp->groups[warp->group_count++] =
            (struct group){.block = block, .lanes = lanes, .state = state};
}

static const struct op *enter(struct warp *warp, uint32_t block)
{
    uint32_t lanes = 0, kept = 0;
    for (uint32_t i = 0; i < warp->group_count; i++) {
        const struct group *group = &warp->groups[i];
        if (group->block == block && group->state < GROUP_AT_BARRIER)
            lanes |= group->lanes;
        else
            warp->groups[kept++] = *group;
    }
    warp->group_count = kept;
    warp->active = lanes;
    return kept ? warp->blocks[block].diverged : warp->blocks[block].together;
}

static uint32_t lanes_in(const struct warp *warp, enum group_state state)
{
    uint32_t lanes = 0;
    for (uint32_t i = 0; i < warp->group_count; i++)
        if (warp->groups[i].state == state)
            lanes |= warp->groups[i].lanes;
    return lanes;
}

/*
 * With no group ready, the deferred ones get another turn. A converging group goes on once its
 * members have all exited or are converging somewhere, or when nothing else could ever move.
 */
static bool wake_groups(struct warp *warp)
{
    uint32_t deferred = lanes_in(warp, GROUP_DEFERRED),
             converging = lanes_in(warp, GROUP_CONVERGING);
    bool woken = deferred;
    for (uint32_t i = 0; i < warp->group_count; i++) {
        struct group *group = &warp->groups[i];
        if (group->state == GROUP_DEFERRED) {
            group->state = GROUP_READY;
        } else if (group->state == GROUP_CONVERGING && !(group->awaited & warp->live)) {
            group->state = GROUP_READY;
            woken = true;
        }
    }
    if (meeting_convene(warp))
        return true;
    struct group *lowest = NULL;
    for (struct group *group = warp->groups; group < warp->groups + warp->group_count; group++)
        if (group->state == GROUP_CONVERGING &&
            (!woken || !(group->awaited & warp->live & ~converging)) &&
            (!lowest || group->block < lowest->block))
            lowest = group;
    if (!lowest)
        return woken;
    /* Only the earliest goes on, since it may be on its way to where the others wait. */
    lowest->state = GROUP_READY;
    warp->released |= lowest->lanes;
    return true;
}

const struct op *warp_resume(struct warp *warp)
{
    if (warp->group_count == 1 && warp->groups[0].state == GROUP_READY) {
        warp->group_count = 0;
        warp->active = warp->live;
        return warp->blocks[warp->groups[0].block].together;
    }
    do {
        const struct op *met = meeting_resume(warp);
        if (met)
            return met;
        uint32_t lowest = UINT32_MAX;
        for (uint32_t i = 0; i < warp->group_count; i++)
            if (warp->groups[i].state == GROUP_READY && warp->groups[i].block < lowest)
                lowest = warp->groups[i].block;
        if (lowest != UINT32_MAX)
            return enter(warp, lowest);
    } while (wake_groups(warp));
    warp->waiting = warp->live;
    return NULL;
}

static bool turn_is_over(struct warp *warp, int cost)
{
    warp->budget -= cost;
    if (warp->budget > 0)
        return false;
    warp->budget = TURN_BUDGET;
    return true;
}

const struct op *warp_branch(const struct op *op, uint32_t taken, struct warp *warp)
{
    uint32_t target = op->immediate;
    bool yields =
        target <= op->block && turn_is_over(warp, op->variant & BRANCH_POLLS ? POLL_COST : 1);
    if (taken == warp->live && !yields)
        return warp->blocks[target].together;
    park(warp, op->block + 1, warp->active & ~taken, GROUP_READY);
    park(warp, target, taken, yields ? GROUP_DEFERRED : GROUP_READY);
    return yields ? NULL : warp_resume(warp);
}

const struct op *warp_exit(const struct op *op, uint32_t lanes, struct warp *warp)
{
    warp->live &= ~lanes;
    if (!warp->live)
        return NULL;
    park(warp, op->block + 1, warp->active & ~lanes, GROUP_READY);
    return warp_resume(warp);
}

static inline bool choose_barrier(const struct op *op, struct warp *warp)
{
    const uint8_t *rows = warp->rows;
    unsigned lane = __builtin_ctz(warp->active);
    uint32_t barrier = ROW(0)[lane], threads = ROW(1)[lane];
    if (!is_barrier(barrier, threads))
        return warp_fault(warp, op, lane, PTX_ILLEGAL_INSTRUCTION,
                          "there is no barrier %u for %u threads", barrier, threads);
    warp->barrier = barrier;
    warp->barrier_threads = threads;
    return true;
}

HANDLER(run_barrier)
{
    if (!choose_barrier(op, warp))
        return NULL;
    if (warp->active != warp->live) {
        park(warp, op->block + 1, warp->active, GROUP_AT_BARRIER);
        return warp_resume(warp);
    }
    warp->resume = warp->blocks[op->block + 1].together;
    warp->waiting = true;
    return NULL;
}

HANDLER(run_arrive)
{
    if (!choose_barrier(op, warp))
        return NULL;
    barrier_arrive(warp);
    return NEXT;
}

/* Only diverged code has labels. */
HANDLER(run_label)
{
    for (uint32_t i = 0; i < warp->group_count; i++) {
        if (warp->groups[i].block == op->block && warp->groups[i].state < GROUP_AT_BARRIER) {
            park(warp, op->block, warp->active, GROUP_READY);
            return enter(warp, op->block);
        }
    }
    return NEXT;
}

HANDLER(run_converge)
{
    uint32_t members = 0;
    FOR_EACH_LANE (lane, warp->active)
        members |= ROW(0)[lane];
    uint32_t awaited = members & warp->live & ~warp->active;
    bool released = warp->released & warp->active;
    warp->released &= ~warp->active;
    if (!awaited || released || warp->party)
        return NEXT;
    park(warp, op->block, warp->active, GROUP_CONVERGING);
    warp->groups[warp->group_count - 1].awaited = awaited;
    warp->groups[warp->group_count - 1].exchange = op->immediate;
    if (op->immediate)
        meeting_offer(op, rows, warp);
    return warp_resume(warp);
}

HANDLER(run_part)
{
    warp->party = 0;
    return NEXT;
}

HANDLER(run_jump)
{
    return warp_branch(op, warp->active, warp);
}

HANDLER(run_exit)
{
    return warp_exit(op, warp->active, warp);
}

HANDLER(run_trap)
{
    return warp_fault(warp, op, __builtin_ctz(warp->active), PTX_TRAP, "the kernel trapped");
}

HANDLER(run_pause)
{
    return op->immediate ? NULL : op + 1;
}

HANDLER(run_set_mode)
{
    set_float_mode(op->immediate);
    return NEXT;
}

/* The bytes at the top of a lane's stack, or NULL after a fault. */
static uint8_t *stack_room(struct warp *warp, const struct op *op, unsigned lane, uint32_t start,
                           uint32_t bytes)
{
    uint32_t limit = warp->executor->local_bytes;
    if (range_within(start, bytes, 0, limit))
        return warp->local + (size_t)lane * limit + start;
    warp_fault(warp, op, lane, PTX_ILLEGAL_ADDRESS, "the thread's %u-byte stack overflowed", limit);
    return NULL;
}

/* Sends each active lane to its own block. */
static const struct op *scatter(struct warp *warp, const uint32_t blocks[WARP_SIZE])
{
    bool yields = turn_is_over(warp, 1);
    for (uint32_t rest = warp->active; rest;) {
        uint32_t block = blocks[__builtin_ctz(rest)], lanes = 0;
        FOR_EACH_LANE (lane, rest)
            lanes |= (uint32_t)(blocks[lane] == block) << lane;
        park(warp, block, lanes, yields ? GROUP_DEFERRED : GROUP_READY);
        rest &= ~lanes;
    }
    return yields ? NULL : warp_resume(warp);
}

HANDLER(run_call)
{
    const struct ptx_kernel *kernel = warp->executor->kernel;
    uint32_t blocks[WARP_SIZE] = {0}, after = op->block + 1;
    FOR_EACH_LANE (lane, warp->active) {
        uint32_t item = ROW(0)[lane];
        if (ROW(1)[lane] != WINDOW_FUNCTION || item >= kernel->module->items.count ||
            !kernel->entry_blocks[item])
            return warp_fault(warp, op, lane, PTX_ILLEGAL_INSTRUCTION,
                              "a call's target is not a function of this module");
        uint8_t *frame = stack_room(warp, op, lane, warp->stack_tops[lane], sizeof after);
        if (!frame)
            return NULL;
        memcpy(frame, &after, sizeof after);
        blocks[lane] = kernel->entry_blocks[item];
    }
    return scatter(warp, blocks);
}

/* The rows that a function saves follow its frame. */
static uint32_t frame_bytes(const struct op *op)
{
    return op->immediate + (uint32_t)align_up(op->variant * sizeof(uint32_t), 16);
}

static uint8_t *lasting_word(struct warp *warp, unsigned row, unsigned lane)
{
    return warp->rows + (size_t)(warp->executor->kernel->first_lasting_row + row) * ROW_BYTES +
           lane * sizeof(uint32_t);
}

HANDLER(run_enter)
{
    FOR_EACH_LANE (lane, warp->active) {
        uint8_t *frame = stack_room(warp, op, lane, warp->stack_tops[lane], frame_bytes(op));
        if (!frame)
            return NULL;
        for (unsigned row = 0; row < op->variant; row++)
            memcpy(frame + op->immediate + row * sizeof(uint32_t), lasting_word(warp, row, lane),
                   sizeof(uint32_t));
        ROW(0)[lane] = warp->stack_tops[lane];
        warp->stack_tops[lane] += frame_bytes(op);
    }
    return NEXT;
}

HANDLER(run_leave)
{
    uint32_t blocks[WARP_SIZE] = {0};
    FOR_EACH_LANE (lane, warp->active) {
        warp->stack_tops[lane] -= frame_bytes(op);
        const uint8_t *frame = stack_room(warp, op, lane, warp->stack_tops[lane], frame_bytes(op));
        if (!frame)
            return NULL;
        for (unsigned row = 0; row < op->variant; row++)
            memcpy(lasting_word(warp, row, lane), frame + op->immediate + row * sizeof(uint32_t),
                   sizeof(uint32_t));
        /* The kernel may have overwritten this, but any block is safe to run. */
        memcpy(&blocks[lane], frame, sizeof blocks[lane]);
        if (blocks[lane] >= warp->executor->kernel->block_count)
            return warp_fault(warp, op, lane, PTX_ILLEGAL_INSTRUCTION,
                              "a function's return address was overwritten");
    }
    return scatter(warp, blocks);
}

handler_table control_handlers = {
    [OP_ARRIVE] = run_arrive,     [OP_BARRIER] = run_barrier, [OP_LABEL] = run_label,
    [OP_CONVERGE] = run_converge, [OP_JUMP] = run_jump,       [OP_EXIT] = run_exit,
    [OP_TRAP] = run_trap,         [OP_PAUSE] = run_pause,     [OP_SET_MODE] = run_set_mode,
    [OP_CALL] = run_call,         [OP_ENTER] = run_enter,     [OP_LEAVE] = run_leave,
    [OP_PART] = run_part,
};
