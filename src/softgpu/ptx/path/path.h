/*
 * Specialises a kernel for one launch. A warp takes the same path through most blocks, with the
 * same values, so its path is worked out once and only what differs between blocks is left to run.
 * The executor owns its paths, and their constants lie in each warp's rows, after the kernel's.
 *
 * What becomes of a value depends on how it varies:
 *
 *   the same in every block   a constant, and a branch on it disappears
 *   affine in %ctaid.x        nothing, if it only makes addresses, which are checked once for all
 *   otherwise by the block    a step, and a branch on it is a guard
 *   read from memory          a step, and a branch on it ends the path
 *
 * At a guard that fails, or at its path's end, a warp goes on in the kernel's own code. Kernels
 * that call functions, and cooperative launches, have no paths.
 */
#pragma once

#include "softgpu/ptx/run/machine.h"

enum {
    PATH_ROWS = 512,
    MAX_PATH_OPS = 1 << 14,
    MAX_DEPARTURES = 256,
    MAX_TURNS = 1024,
    MAX_RESTORES = 1 << 13,
};

/* Copies a row of the path's to where the kernel's own code keeps that value. */
struct restore {
    uint16_t to, from;
};

/* How a warp that leaves its path goes on in the kernel's own code. */
struct departure {
    const struct op *op;
    uint32_t first_restore, restore_count;
    uint32_t active, live, released, group_count;
    struct group groups[WARP_SIZE];
};

struct paths {
    uint32_t op_count, departure_count, restore_count;
    struct op ops[MAX_PATH_OPS];
    uint32_t positions[MAX_PATH_OPS];
    struct turn turns[MAX_TURNS];
    struct departure departures[MAX_DEPARTURES];
    struct restore restores[MAX_RESTORES];
};

static inline bool kernel_can_have_paths(const struct ptx_kernel *kernel)
{
    return !kernel->stack_bytes && kernel->row_count <= MAX_ROWS - PATH_ROWS;
}

/* The size of the zeroed, page-aligned memory that find_paths needs. It starts with the paths. */
size_t path_memory_size(void);

/*
 * Sets each warp's start, for blocks with any %ctaid.x; with one_row, only in this row of the grid.
 * Call it between blocks, with the executor's specials naming a typical one.
 */
void find_paths(struct ptx_executor *executor, bool one_row);

/* The handler that takes a warp off its path; the operation's variant names the departure. */
handler depart;

/*
 * A direct access has been checked for every lane of every block. Its lanes' offsets count from a
 * host address that moves by the immediate with each block, and its lanes are in op->block.
 */
enum {
    DIRECT_HOST_OPERAND = 6,
    CACHE_LINE = 64
};

static inline uint8_t *direct_base(const struct op *op, const struct warp *warp)
{
    uint8_t *host;
    memcpy(&host, op->operands + DIRECT_HOST_OPERAND, sizeof host);
    return host + (int64_t)(int32_t)op->immediate * warp->executor->specials[SPECIAL_BLOCK];
}
