/* Vector handlers that look across lanes: masks, branches and shuffles. */
#include "softgpu/ptx/path/path.h"
#include "softgpu/ptx/simd/vector.h"

INLINE uint32_t true_lanes(const words *predicate)
{
    uint32_t lanes = 0;
    FOR_EACH_PART (i)
        lanes |= sign_bits(predicate[i]) << i * WIDTH;
    return lanes;
}

INLINE uint32_t taken_lanes(const struct op *op, const uint8_t *rows, const struct warp *warp)
{
    return (true_lanes(VECTORS(0)) ^ -(uint32_t)(op->variant & BRANCH_NEGATED)) & warp->active;
}

HANDLER(run_branch)
{
    uint32_t taken = taken_lanes(op, rows, warp);
    if (taken == warp->live && op->immediate > op->block)
        return warp->blocks[op->immediate].together;
    return taken ? warp_branch(op, taken, warp) : NEXT;
}

HANDLER(run_exit_if)
{
    uint32_t taken = taken_lanes(op, rows, warp);
    return taken ? warp_exit(op, taken, warp) : NEXT;
}

HANDLER(run_guard)
{
    return (true_lanes(VECTORS(0)) & op->block) == op->immediate ? NEXT : depart(op, rows, warp);
}

HANDLER(run_barrier_vote)
{
    uint32_t ayes = true_lanes(VECTORS(0));
    warp->votes[0] += __builtin_popcount(warp->active & ayes);
    warp->votes[1] += __builtin_popcount(warp->active & ~ayes);
    return NEXT;
}

HANDLER(run_merge)
{
    words *to = VECTORS(0);
    const words *from = VECTORS(1);
    uint32_t active = warp->active;
    FOR_EACH_PART (i)
        to[i] = choose(expand_mask(active, i), from[i], to[i]);
    return NEXT;
}

HANDLER(run_ballot)
{
    uint32_t lanes = warp->active | (op->immediate == BALLOT_ACTIVE ? 0 : warp->party);
    if (op->immediate == BALLOT_VOTES)
        lanes &= true_lanes((const words *)exchanged(warp, ROW(1), 0));
    FOR_EACH_PART (i)
        VECTORS(0)[i] = VECTORS(2)[i] & lanes;
    return NEXT;
}

INLINE void butterfly(const struct op *op, uint8_t *rows, const struct warp *warp, bool adds)
{
    words results[PARTS], *to = VECTORS(0);
    const words *from = (const words *)exchanged(warp, ROW(1), 0);
    unsigned mask = op->immediate;
    UNROLLED for (unsigned i = 0; i < PARTS; i++)
    {
        words other = swap_lanes(from[i ^ mask / WIDTH], mask % WIDTH);
        results[i] = adds ? (words)canonical((floats)from[i] + (floats)other) : other;
    }
    UNROLLED for (unsigned i = 0; i < PARTS; i++) to[i] = results[i];
}

HANDLER(run_butterfly)
{
    butterfly(op, rows, warp, false);
    return NEXT;
}

HANDLER(run_butterfly_add)
{
    butterfly(op, rows, warp, true);
    return NEXT;
}

/* Sums commute, so after a butterfly over whole parts, the parts that it joined are equal. */
HANDLER(run_warp_add)
{
    floats sums[PARTS];
    UNROLLED for (unsigned i = 0; i < PARTS; i++) sums[i] = (floats)VECTORS(1)[i];
    UNROLLED for (unsigned half = PARTS / 2; half; half /= 2)
        UNROLLED for (unsigned i = 0; i < half; i++) sums[i] += sums[i + half];
    UNROLLED for (unsigned mask = WIDTH / 2; mask; mask /= 2) sums[0] +=
        (floats)swap_lanes((words)sums[0], mask);
    words *result = VECTORS(0);
    FOR_EACH_PART (i)
        result[i] = (words)canonical(sums[0]);
    return NEXT;
}

/* A row holds an 8 by 8 matrix of halves, in row-major order. Three perfect shuffles turn it. */
HANDLER(run_transpose)
{
    __m128i lines[8], mixed[8];
    UNROLLED for (unsigned i = 0; i < 8; i++) lines[i] = ((const __m128i *)ROW(1))[i];
    UNROLLED for (unsigned round = 0; round < 3; round++)
    {
        UNROLLED for (unsigned i = 0; i < 4; i++)
        {
            mixed[2 * i] = _mm_unpacklo_epi16(lines[i], lines[i + 4]);
            mixed[2 * i + 1] = _mm_unpackhi_epi16(lines[i], lines[i + 4]);
        }
        UNROLLED for (unsigned i = 0; i < 8; i++) lines[i] = mixed[i];
    }
    UNROLLED for (unsigned i = 0; i < 8; i++)((__m128i *)ROW(0))[i] = lines[i];
    return NEXT;
}

handler_table TABLE(warp_handlers) = {
    [OP_BRANCH] = run_branch,       [OP_EXIT_IF] = run_exit_if,
    [OP_GUARD] = run_guard,         [OP_BARRIER_VOTE] = run_barrier_vote,
    [OP_MERGE] = run_merge,         [OP_BALLOT] = run_ballot,
    [OP_BUTTERFLY] = run_butterfly, [OP_BUTTERFLY_FADD] = run_butterfly_add,
    [OP_WARP_FADD] = run_warp_add,  [OP_TRANSPOSE] = run_transpose,
};
