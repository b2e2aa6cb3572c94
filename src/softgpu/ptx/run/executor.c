/* Runs blocks: sets up their warps, gives each a turn, and keeps the barriers. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <xmmintrin.h>

#include "softgpu/ptx/path/path.h"

enum {
    MXCSR_MASK_EXCEPTIONS = 0x1f80,
    MXCSR_FLUSH = 0x8040,
    MXCSR_ROUNDING_SHIFT = 13,
    ROUNDS_IN_ADVANCE = 16,
    BLOCKS_WORTH_PATHS = 6, /* in one piece of a launch, of which a thread gets several */
    ROW_WORTH_PATHS = 32,   /* the width from which each row of a grid gets paths of its own */
};

void set_float_mode(unsigned mode)
{
    _mm_setcsr(MXCSR_MASK_EXCEPTIONS | (mode & MODE_FLUSH ? MXCSR_FLUSH : 0) |
               (mode & MODE_ROUNDING) << MXCSR_ROUNDING_SHIFT);
}

struct ptx_executor *ptx_executor_create(uint32_t multiprocessor)
{
    struct ptx_executor *executor = aligned_alloc(alignof(struct ptx_executor), sizeof *executor);
    if (!executor)
        return NULL;
    memset(executor, 0, sizeof *executor);
    executor->specials[SPECIAL_MULTIPROCESSOR] = multiprocessor;
    return executor;
}

static void release(struct buffer *buffer)
{
    if (buffer->bytes)
        munmap(buffer->bytes, buffer->size);
    *buffer = (struct buffer){0};
}

/* Mapped, so that it is aligned and zero, and costs nothing until it is touched. */
static bool reserve(struct buffer *buffer, size_t size)
{
    if (buffer->bytes && size <= buffer->size)
        return true;
    release(buffer);
    size = align_up(size + 1, 256 * KIB);
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    *buffer = (struct buffer){bytes, size};
    return true;
}

void ptx_executor_free(struct ptx_executor *executor)
{
    if (!executor)
        return;
    release(&executor->row_memory);
    release(&executor->shared_memory);
    release(&executor->local_memory);
    release(&executor->parameters);
    release(&executor->path_memory);
    free(executor);
}

static uint32_t position_of(const struct ptx_executor *executor, const struct op *op)
{
    const struct paths *paths = (const struct paths *)executor->path_memory.bytes;
    if (paths && (uintptr_t)op - (uintptr_t)paths->ops < sizeof paths->ops)
        return paths->positions[op - paths->ops];
    return executor->kernel->facts[op - executor->kernel->ops].position;
}

const struct op *warp_fault(struct warp *warp, const struct op *op, unsigned lane,
                            enum ptx_status status, const char *format, ...)
{
    struct ptx_executor *executor = warp->executor;
    if (executor->status != PTX_OK)
        return NULL;
    char cause[320];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const struct ptx_kernel *kernel = executor->kernel;
    const char *text = kernel->module->text;
    const uint32_t *block = executor->specials + SPECIAL_BLOCK, *size = executor->launch->block;
    uint32_t thread = warp->index * WARP_SIZE + lane;
    executor->status = status;
    fail(executor->error, "%s, in thread (%u,%u,%u) of block (%u,%u,%u), at PTX line %u of %s",
         cause, thread % size[0], thread / size[0] % size[1], thread / size[0] / size[1], block[0],
         block[1], block[2], lex_line_of(text, text + position_of(executor, op)),
         kernel->info.name);
    return NULL;
}

static void open_barrier(struct ptx_executor *executor, uint32_t index)
{
    uint32_t waiters = 0, ayes = 0, noes = 0;
    FOR_EACH_LANE (i, executor->barriers[index].warps) {
        const struct warp *warp = &executor->warps[i];
        if (warp->waiting && warp->barrier == index) {
            waiters |= 1U << i;
            ayes += warp->votes[0];
            noes += warp->votes[1];
        }
    }
    FOR_EACH_LANE (i, waiters) {
        struct warp *warp = &executor->warps[i];
        warp->waiting = false;
        warp->tally[0] = ayes;
        warp->tally[1] = noes;
        warp->votes[0] = warp->votes[1] = 0;
        for (uint32_t group = 0; group < warp->group_count; group++)
            warp->groups[group].state = GROUP_READY;
    }
    executor->barriers[index].warps = 0;
    executor->used_barriers &= ~(1U << index);
}

static inline void open_barrier_if_full(struct ptx_executor *executor, uint32_t index)
{
    const struct barrier *barrier = &executor->barriers[index];
    if (!(executor->live_warps & ~barrier->warps) ||
        (barrier->threads &&
         (uint32_t)__builtin_popcount(barrier->warps) * WARP_SIZE >= barrier->threads))
        open_barrier(executor, index);
}

void barrier_arrive(struct warp *warp)
{
    struct ptx_executor *executor = warp->executor;
    executor->barriers[warp->barrier].warps |= 1U << warp->index;
    executor->barriers[warp->barrier].threads = warp->barrier_threads;
    executor->used_barriers |= 1U << warp->barrier;
    open_barrier_if_full(executor, warp->barrier);
}

static void run_from(const struct op *op, struct warp *warp)
{
    while (op)
        op = op->run(op, warp->rows, warp);
}

static void give_turn(struct ptx_executor *executor, struct warp *warp)
{
    const struct op *op = warp->resume ? warp->resume : warp_resume(warp);
    warp->resume = NULL;
    run_from(op, warp);
    if (warp->waiting) {
        barrier_arrive(warp);
    } else if (!warp->live) {
        executor->live_warps &= ~(1U << warp->index);
        FOR_EACH_LANE (barrier, executor->used_barriers)
            open_barrier_if_full(executor, barrier);
    }
}

static void start_block(struct ptx_executor *executor)
{
    executor->live_warps = (uint32_t)low_bits(UINT64_MAX, executor->warp_count);
    FOR_EACH_LANE (barrier, executor->used_barriers)
        executor->barriers[barrier].warps = 0;
    executor->used_barriers = 0;
    executor->block_holds = false;
    for (uint32_t i = 0; i < executor->warp_count; i++) {
        struct warp *warp = &executor->warps[i];
        warp->active = warp->live = warp->threads;
        warp->resume = warp->start;
        warp->group_count = 0;
        warp->released = warp->party = warp->votes[0] = warp->votes[1] = 0;
        warp->waiting = false;
        for (unsigned lane = 0; executor->kernel->stack_bytes && lane < WARP_SIZE; lane++)
            warp->stack_tops[lane] = executor->kernel->info.local_bytes;
    }
}

static void stop(struct ptx_executor *executor, enum ptx_status status, const char *cause)
{
    executor->status = status;
    fail(executor->error, "%s, in %s", cause, executor->kernel->info.name);
}

static void heed_cancellation(struct ptx_executor *executor)
{
    const atomic_bool *cancel = executor->launch->cancel;
    if (cancel && atomic_load_explicit(cancel, memory_order_relaxed))
        stop(executor, PTX_CANCELLED, "the launch was cancelled");
}

static void run_listed_turns(struct ptx_executor *executor)
{
    heed_cancellation(executor);
    executor->live_warps = 0;
    executor->block_holds = false;
    const struct turn *turn = executor->turns, *end = turn + executor->turn_count;
    for (; turn < end && executor->status == PTX_OK; turn++)
        run_from(turn->first, turn->warp);
}

/* In a round, each warp has a turn. */
static void run_rounds(struct ptx_executor *executor, uint64_t rounds)
{
    for (; executor->live_warps && rounds; rounds--) {
        bool moved = false;
        FOR_EACH_LANE (i, executor->live_warps) {
            heed_cancellation(executor);
            moved |= !executor->warps[i].waiting;
            if (executor->status == PTX_OK && !executor->warps[i].waiting)
                give_turn(executor, &executor->warps[i]);
            if (executor->status != PTX_OK)
                return;
        }
        if (!moved) {
            stop(executor, PTX_ILLEGAL_INSTRUCTION,
                 "every warp waits at a barrier that cannot fill");
            return;
        }
    }
}

static void run_setup(struct ptx_executor *executor, unsigned level)
{
    for (uint32_t i = 0; i < executor->warp_count; i++) {
        executor->warps[i].active = ALL_LANES;
        run_from(executor->kernel->setup[level], &executor->warps[i]);
    }
}

static void describe_launch(const struct ptx_executor *executor, uint32_t specials[SPECIAL_COUNT])
{
    const struct ptx_launch *launch = executor->launch;
    memcpy(specials, executor->specials, sizeof executor->specials);
    memcpy(specials + SPECIAL_BLOCK_SIZE, launch->block, sizeof launch->block);
    memcpy(specials + SPECIAL_GRID_SIZE, launch->grid, sizeof launch->grid);
    specials[SPECIAL_MULTIPROCESSORS] = launch->multiprocessors;
    specials[SPECIAL_DYNAMIC_SHARED_START] = launch->kernel->dynamic_shared_start;
    specials[SPECIAL_DYNAMIC_SHARED_SIZE] = launch->dynamic_shared_bytes;
    specials[SPECIAL_SHARED_SIZE] =
        launch->kernel->dynamic_shared_start + launch->dynamic_shared_bytes;
    specials[SPECIAL_WORKSPACE_HIGH] = (uint32_t)(launch->grid_workspace >> 32);
    specials[SPECIAL_WORKSPACE_LOW] = (uint32_t)launch->grid_workspace;
}

static uint32_t thread_local_bytes(const struct ptx_launch *launch)
{
    const struct ptx_kernel *kernel = launch->kernel;
    uint64_t asked = kernel->stack_bytes ? align_up(launch->stack_bytes, 64) : 0;
    return kernel->info.local_bytes + (uint32_t)max_u64(kernel->stack_bytes, asked);
}

static bool lay_out_memory(struct ptx_executor *executor)
{
    const struct ptx_kernel *kernel = executor->kernel;
    const uint32_t *size = executor->launch->block;
    uint32_t threads = size[0] * size[1] * size[2];
    executor->warp_count = (threads + WARP_SIZE - 1) / WARP_SIZE;
    executor->shared_bytes = executor->specials[SPECIAL_SHARED_SIZE];
    executor->local_bytes = thread_local_bytes(executor->launch);
    size_t row_bytes = (size_t)(kernel->row_count + PATH_ROWS) * ROW_BYTES,
           local_bytes = (size_t)executor->local_bytes * WARP_SIZE;
    if (!reserve(&executor->row_memory, row_bytes * executor->warp_count) ||
        !reserve(&executor->local_memory, local_bytes * executor->warp_count) ||
        !reserve(&executor->shared_memory, executor->shared_bytes) ||
        !reserve(&executor->parameters, kernel->info.parameter_bytes + sizeof(uint32_t)))
        return false;
    executor->shared = executor->shared_memory.bytes;
    for (uint32_t i = 0; i < executor->warp_count; i++) {
        struct warp *warp = &executor->warps[i];
        warp->index = i;
        warp->threads = (uint32_t)low_bits(UINT64_MAX, threads - i * WARP_SIZE);
        warp->executor = executor;
        warp->blocks = kernel->blocks;
        warp->rows = executor->row_memory.bytes + i * row_bytes;
        warp->local = executor->local_memory.bytes + i * local_bytes;
        warp->budget = TURN_BUDGET;
    }
    return true;
}

static void forget_paths(struct ptx_executor *executor)
{
    executor->path_serial = 0;
    executor->turns = NULL;
    for (uint32_t i = 0; i < executor->warp_count; i++)
        executor->warps[i].start = executor->kernel->blocks[0].together;
}

static bool paths_serve_one_row(const uint32_t grid[3])
{
    return grid[0] >= ROW_WORTH_PATHS || (grid[1] == 1 && grid[2] == 1);
}

/* Without the memory for them, blocks are only slower. */
static void consider_paths(struct ptx_executor *executor, uint64_t blocks)
{
    const struct ptx_launch *launch = executor->launch;
    unsigned options = launch->kernel->module->options;
    bool one_row = paths_serve_one_row(launch->grid);
    if (one_row)
        blocks = min_u64(blocks, launch->grid[0] - executor->specials[SPECIAL_BLOCK]);
    if (executor->path_serial == launch->serial || (options & PTX_NO_PATHS) ||
        (blocks < BLOCKS_WORTH_PATHS && !(options & PTX_EAGER_PATHS)) ||
        !kernel_can_have_paths(launch->kernel) ||
        !reserve(&executor->path_memory, path_memory_size()))
        return;
    find_paths(executor, one_row);
    executor->path_serial = launch->serial;
}

/* A launch arrives in many pieces, and only the first needs the setup code. */
static bool prepare(struct ptx_executor *executor)
{
    const struct ptx_launch *launch = executor->launch;
    uint32_t specials[SPECIAL_COUNT], parameter_bytes = launch->kernel->info.parameter_bytes;
    describe_launch(executor, specials);
    if (executor->prepared_serial == launch->kernel->serial &&
        executor->local_bytes == thread_local_bytes(launch) &&
        memcmp(specials, executor->specials, sizeof specials) == 0 &&
        (!parameter_bytes ||
         memcmp(executor->parameters.bytes, launch->parameters, parameter_bytes) == 0))
        return true;
    executor->prepared_serial = 0;
    memcpy(executor->specials, specials, sizeof specials);
    if (!lay_out_memory(executor))
        return false;
    if (parameter_bytes)
        memcpy(executor->parameters.bytes, launch->parameters, parameter_bytes);
    executor->prepared_serial = launch->kernel->serial;
    executor->specials[SPECIAL_BLOCK + 1] = UINT32_MAX; /* in no row of the grid yet */
    run_setup(executor, 0);
    forget_paths(executor);
    return true;
}

static void run_range(struct ptx_executor *executor, uint64_t first, uint64_t count,
                      uint64_t rounds)
{
    const uint32_t *grid = executor->launch->grid;
    uint32_t *block = executor->specials + SPECIAL_BLOCK;
    if (executor->path_serial != executor->launch->serial)
        forget_paths(executor);
    while (count && executor->status == PTX_OK) {
        uint64_t row = first / grid[0];
        block[0] = (uint32_t)(first % grid[0]);
        if (block[1] != row % grid[1] || block[2] != row / grid[1]) {
            block[1] = (uint32_t)(row % grid[1]);
            block[2] = (uint32_t)(row / grid[1]);
            run_setup(executor, 1);
            if (paths_serve_one_row(grid))
                forget_paths(executor);
        }
        consider_paths(executor, count);
        /* The last block may be left unfinished, and must find its index when it goes on. */
        for (uint32_t x = block[0]; x < grid[0] && count && executor->status == PTX_OK;
             x++, first++, count--) {
            block[0] = x;
            if (executor->turns) {
                run_listed_turns(executor);
            } else {
                start_block(executor);
                run_rounds(executor, rounds);
            }
        }
    }
}

static bool has_valid_shape(const struct ptx_launch *launch)
{
    uint64_t threads = 1;
    for (unsigned i = 0; i < 3; i++)
        threads = min_u64(threads * launch->block[i], UINT32_MAX) * (launch->grid[i] != 0);
    return threads && threads <= MAX_WARPS * WARP_SIZE && launch->dynamic_shared_bytes <= 16 * MIB;
}

static enum ptx_status begin_blocks(struct ptx_executor *executor, const struct ptx_launch *launch,
                                    uint64_t first, uint64_t count, uint64_t rounds,
                                    struct error *error)
{
    executor->launch = launch;
    executor->kernel = launch->kernel;
    executor->error = error;
    executor->status = PTX_OK;
    executor->spans_resolved = 0;
    memset(executor->spans, 0, sizeof executor->spans);

    unsigned callers_mode = _mm_getcsr();
    set_float_mode(launch->kernel->mode);
    if (!has_valid_shape(launch))
        stop(executor, PTX_INVALID, "the launch's shape is beyond the device's limits");
    else if (!prepare(executor))
        stop(executor, PTX_OUT_OF_MEMORY,
             "the host has no memory for a block's registers and stacks");
    else
        run_range(executor, first, count, rounds);
    hand_over_stores(executor);
    _mm_setcsr(callers_mode);
    return executor->status;
}

enum ptx_status ptx_run_blocks(struct ptx_executor *executor, const struct ptx_launch *launch,
                               uint64_t first, uint64_t count, struct error *error)
{
    return begin_blocks(executor, launch, first, count, UINT64_MAX, error);
}

enum ptx_status ptx_advance_block(struct ptx_executor *executor, const struct ptx_launch *launch,
                                  uint64_t index, bool *finished, struct error *error)
{
    if (executor->live_warps) {
        unsigned callers_mode = _mm_getcsr();
        set_float_mode(launch->kernel->mode);
        executor->error = error;
        run_rounds(executor, ROUNDS_IN_ADVANCE);
        hand_over_stores(executor);
        _mm_setcsr(callers_mode);
    } else {
        begin_blocks(executor, launch, index, 1, ROUNDS_IN_ADVANCE, error);
    }
    *finished = executor->status != PTX_OK || !executor->live_warps;
    return executor->status;
}
