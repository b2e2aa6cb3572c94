/* Vector handlers that look across lanes: masks, branches, shuffles and matrix products. */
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
    uint32_t lanes = true_lanes(VECTORS(1)) & warp->active;
    FOR_EACH_PART (i)
        VECTORS(0)[i] = VECTORS(2)[i] & lanes;
    return NEXT;
}

INLINE void butterfly(const struct op *op, uint8_t *rows, bool adds)
{
    words results[PARTS], *to = VECTORS(0);
    const words *from = VECTORS(1);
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
    butterfly(op, rows, false);
    return NEXT;
}

HANDLER(run_butterfly_add)
{
    butterfly(op, rows, true);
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

/*
 * In an mma, lane 4g + t holds some of k for row g (and g + 8) of A and for column g of B, and sums
 * columns 2t and 2t + 1 of row g (and g + 8). So a quad of A is spread within itself, and meets a
 * transposed copy of B. A word holds one or two steps of k; a step of bytes is two of them.
 */
enum {
    MAX_STEPS = 4
};

struct factors {
    words a[MAX_STEPS][2][PARTS];
    uint32_t b[MAX_STEPS][4][2][4]; /* by A's lane in the quad, column's parity, and t */
};

INLINE words step_of(words packed, enum type type, bool second)
{
    if (type == TYPE_F16)
        return (words)widen_half(second ? packed >> 16 : packed);
    if (type == TYPE_BF16)
        return second ? packed & 0xffff0000 : packed << 16;
    if (type == TYPE_TF32)
        return packed & 0xffffe000;
    return widen_bytes(packed, second, type == TYPE_S8);
}

INLINE unsigned unpack(const struct op *op, const uint8_t *rows, enum type a_type, enum type b_type,
                       struct factors *factors)
{
    unsigned count = (union options){.word = op->immediate}.detail,
             per_word = a_type == TYPE_TF32 ? 1 : 2;
    for (unsigned word = 0; word < count; word++) {
        const uint32_t *b = ROW(8 + word);
        for (unsigned parity = 0; parity < 2; parity += QUADS) {
            words columns[4];
            UNROLLED for (unsigned t = 0; t < 4; t++) columns[t] =
                *(const words *)(b + 8 * t + 4 * parity);
            transpose_quads(columns);
            UNROLLED for (unsigned j = 0; j < 4 * per_word; j++) *
                (words *)factors->b[word * per_word + j / 4][j % 4][parity] =
                step_of(columns[j % 4], b_type, j / 4);
        }
        for (unsigned tile = 0; tile < 2; tile++) {
            const words *a = VECTORS(4 + 2 * word + tile);
            FOR_EACH_PART (i)
                UNROLLED for (unsigned j = 0; j < per_word; j++)
                    factors->a[word * per_word + j][tile][i] = step_of(a[i], a_type, j);
        }
    }
    return count * per_word;
}

INLINE words accumulate(words sum, words a, words b, enum type type)
{
    if (type == TYPE_S8)
        return sum + dot_halves(a, b);
    if (type == TYPE_F16)
        return (words)add_exact_product((floats)a, (floats)b, (floats)sum);
    return (words)fused((floats)a, (floats)b, (floats)sum);
}

/* Two parts at a time, which is as many sums as fit in the CPU's registers. */
INLINE void multiply(const struct op *op, uint8_t *rows, const struct factors *factors,
                     unsigned steps, enum type type)
{
    for (unsigned part = 0; part < PARTS; part += 2) {
        words sums[4][2];
        UNROLLED for (unsigned i = 0; i < 8; i++) sums[i / 2][i % 2] =
            VECTORS(10 + i / 2)[part + i % 2];
        for (unsigned step = 0; step < steps; step++) {
            UNROLLED for (unsigned j = 0; j < 4; j++)
            {
                words even = repeat_quad(factors->b[step][j][0]),
                      odd = repeat_quad(factors->b[step][j][1]);
                UNROLLED for (unsigned i = 0; i < 4; i++)
                {
                    words a = factors->a[step][i / 2][part + i % 2];
                    a = j == 0   ? IN_QUADS(a, a, 0, 0, 0, 0)
                        : j == 1 ? IN_QUADS(a, a, 1, 1, 1, 1)
                        : j == 2 ? IN_QUADS(a, a, 2, 2, 2, 2)
                                 : IN_QUADS(a, a, 3, 3, 3, 3);
                    sums[i / 2 * 2][i % 2] = accumulate(sums[i / 2 * 2][i % 2], a, even, type);
                    sums[i / 2 * 2 + 1][i % 2] =
                        accumulate(sums[i / 2 * 2 + 1][i % 2], a, odd, type);
                }
            }
        }
        UNROLLED for (unsigned i = 0; i < 8; i++) VECTORS(i / 2)[part + i % 2] =
            type == TYPE_S8 ? sums[i / 2][i % 2] : (words)canonical((floats)sums[i / 2][i % 2]);
    }
}

HANDLER(run_mma)
{
    union options options = {.word = op->immediate};
    struct factors factors;
    if (options.type == TYPE_F16)
        multiply(op, rows, &factors, unpack(op, rows, TYPE_F16, TYPE_F16, &factors), TYPE_F16);
    else if (options.type == TYPE_S8 && options.source == TYPE_S8)
        multiply(op, rows, &factors, unpack(op, rows, TYPE_S8, TYPE_S8, &factors), TYPE_S8);
    else if (type_is_float(options.type))
        multiply(op, rows, &factors, unpack(op, rows, options.type, options.type, &factors),
                 TYPE_F32);
    else
        multiply(op, rows, &factors, unpack(op, rows, options.type, options.source, &factors),
                 TYPE_S8);
    return op + 1;
}

handler_table TABLE(warp_handlers) = {
    [OP_BRANCH] = run_branch,
    [OP_EXIT_IF] = run_exit_if,
    [OP_BARRIER_VOTE] = run_barrier_vote,
    [OP_MERGE] = run_merge,
    [OP_BALLOT] = run_ballot,
    [OP_BUTTERFLY] = run_butterfly,
    [OP_BUTTERFLY_FADD] = run_butterfly_add,
    [OP_TRANSPOSE] = run_transpose,
    [OP_MMA] = run_mma,
};
