/*
 * The vector handler for mma. Lane 4g + t holds some of k for row g (and g + 8) of A and for column
 * g of B, and sums columns 2t and 2t + 1 of row g (and g + 8). So a quad of A is spread within
 * itself, and meets a transposed copy of B. A word holds one or two steps of k; a step of bytes is
 * two of them. Every width sums in the same order.
 */
#include "softgpu/ptx/simd/vector.h"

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

INLINE words accumulate(words sum, words a, words b, enum type type)
{
    if (type == TYPE_S8)
        return sum + dot_halves(a, b);
    if (type == TYPE_F16)
        return (words)add_exact_product((floats)a, (floats)b, (floats)sum);
    return (words)fused((floats)a, (floats)b, (floats)sum);
}

INLINE words spread_in_quads(words a, unsigned lane)
{
    return lane == 0   ? IN_QUADS(a, a, 0, 0, 0, 0)
           : lane == 1 ? IN_QUADS(a, a, 1, 1, 1, 1)
           : lane == 2 ? IN_QUADS(a, a, 2, 2, 2, 2)
                       : IN_QUADS(a, a, 3, 3, 3, 3);
}

#if WIDTH == 16

/* What lane j of B's quads holds for the even or the odd column of each lane's sums. */
INLINE words columns_of(const words b[PARTS], unsigned j, unsigned parity)
{
    return pick_words(b[0], b[1], (lane_numbers(0) & 3) * 8 + 4 * parity + j);
}

/* All the sums and a step's factors fit in registers. Index i is a result's part: 2 * result +
 * part. */
INLINE void multiply(const struct op *op, uint8_t *rows, enum type a_type, enum type b_type,
                     enum type type)
{
    unsigned count = (union options){.word = op->immediate}.detail,
             per_word = a_type == TYPE_TF32 ? 1 : 2;
    words sums[8];
    UNROLLED for (unsigned i = 0; i < 8; i++) sums[i] = VECTORS(10 + i / 2)[i % 2];
    for (unsigned step = 0; step < count * per_word; step++) {
        unsigned word = step / per_word;
        words a[4], b[PARTS];
        UNROLLED for (unsigned i = 0; i < 4; i++) a[i] =
            step_of(VECTORS(4 + 2 * word + i / 2)[i % 2], a_type, step % per_word);
        FOR_EACH_PART (i)
            b[i] = step_of(VECTORS(8 + word)[i], b_type, step % per_word);
        UNROLLED for (unsigned j = 0; j < 4; j++) UNROLLED for (unsigned i = 0; i < 8; i++)
            sums[i] = accumulate(sums[i], spread_in_quads(a[i / 4 * 2 + i % 2], j),
                                 columns_of(b, j, i / 2 % 2), type);
    }
    UNROLLED for (unsigned i = 0; i < 8; i++) VECTORS(i / 2)[i % 2] =
        type == TYPE_S8 ? sums[i] : (words)canonical((floats)sums[i]);
}

/* A's bytes are made unsigned by adding 128, and what that adds to each column is taken off. */
INLINE void multiply_signed_bytes(const struct op *op, uint8_t *rows)
{
    unsigned count = (union options){.word = op->immediate}.detail;
    words sums[8], excess[2] = {0}, bias = splat(0x80808080);
    UNROLLED for (unsigned i = 0; i < 8; i++) sums[i] = VECTORS(10 + i / 2)[i % 2];
    for (unsigned word = 0; word < count; word++) {
        words a[4], b[PARTS] = {VECTORS(8 + word)[0], VECTORS(8 + word)[1]};
        UNROLLED for (unsigned i = 0; i < 4; i++) a[i] =
            VECTORS(4 + 2 * word + i / 2)[i % 2] ^ bias;
        UNROLLED for (unsigned j = 0; j < 4; j++)
        {
            UNROLLED for (unsigned i = 0; i < 8; i++) sums[i] = add_byte_products(
                sums[i], spread_in_quads(a[i / 4 * 2 + i % 2], j), columns_of(b, j, i / 2 % 2));
            UNROLLED for (unsigned parity = 0; parity < 2; parity++) excess[parity] =
                add_byte_products(excess[parity], bias, columns_of(b, j, parity));
        }
    }
    UNROLLED for (unsigned i = 0; i < 8; i++) VECTORS(i / 2)[i % 2] = sums[i] - excess[i / 2 % 2];
}

#else

enum {
    MAX_STEPS = 4
};

struct factors {
    words a[MAX_STEPS][2][PARTS];
    uint32_t b[MAX_STEPS][4][2][4]; /* by A's lane in the quad, column's parity, and t */
};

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

/* Two parts at a time, which is as many sums as fit in the CPU's registers. */
INLINE void sum_steps(const struct op *op, uint8_t *rows, const struct factors *factors,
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
                    words a = spread_in_quads(factors->a[step][i / 2][part + i % 2], j);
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

INLINE void multiply(const struct op *op, uint8_t *rows, enum type a_type, enum type b_type,
                     enum type type)
{
    struct factors factors;
    sum_steps(op, rows, &factors, unpack(op, rows, a_type, b_type, &factors), type);
}

INLINE void multiply_signed_bytes(const struct op *op, uint8_t *rows)
{
    multiply(op, rows, TYPE_S8, TYPE_S8, TYPE_S8);
}

#endif

HANDLER(run_mma)
{
    union options options = {.word = op->immediate};
    if (options.type == TYPE_F16)
        multiply(op, rows, TYPE_F16, TYPE_F16, TYPE_F16);
    else if (options.type == TYPE_S8 && options.source == TYPE_S8)
        multiply_signed_bytes(op, rows);
    else if (type_is_float(options.type))
        multiply(op, rows, options.type, options.type, TYPE_F32);
    else
        multiply(op, rows, options.type, options.source, TYPE_S8);
    return op + 1;
}

handler_table TABLE(matrix_handlers) = {[OP_MMA] = run_mma};
