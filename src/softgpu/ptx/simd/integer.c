/* Vector handlers for moves and integer arithmetic. */
#include "softgpu/ptx/simd/vector.h"

INLINE words high_product(words a, words b)
{
    longs even = (longs)multiply_even(a, b),
          odd = (longs)multiply_even((words)((longs)a >> 32), (words)((longs)b >> 32));
    return (words)(even >> 32 | (odd & ~(uint64_t)UINT32_MAX));
}

INLINE words signs(words a)
{
    return (words)((ints)a >> 31);
}

/* The bits that cross between the words of a 64-bit shift. */
INLINE words carried_left(words low, words amount)
{
    return shift_right(low, 32 - amount) | shift_left(low, amount - 32);
}

INLINE words shift_low_word_right(words low, words high, words amount, bool is_signed)
{
    words far = is_signed ? shift_right_signed(high, amount - 32) & (words)(amount > 31)
                          : shift_right(high, amount - 32);
    return shift_right(low, amount) | shift_left(high, 32 - amount) | far;
}

INLINE words permute(words a, words b, words selectors)
{
#ifdef __AVX2__
    /* Spreads the four nibbles over four bytes, then looks each up in its own lane. */
    words spread = ((selectors & 0xff) | (selectors & 0xff00) << 8);
    spread = (spread | spread << 4) & 0x0f0f0f0f;
    typedef int8_t chars __attribute__((vector_size(WIDTH * 4)));
    words places = (spread & 0x03030303) + (lane_numbers(0) & 3) * 0x04040404;
    words bytes = choose_bytes(spread << 5, shuffle_bytes(b, places), shuffle_bytes(a, places));
    return choose_bytes(spread << 4, (words)((chars)bytes < 0), bytes);
#else
    words bytes = {0};
    for (unsigned i = 0; i < 4; i++, selectors >>= 4) {
        words byte = choose(signs(selectors << 29), b, a) >> (selectors & 3) * 8;
        bytes |= (choose(signs(selectors << 28), signs(byte << 24), byte) & 0xff) << 8 * i;
    }
    return bytes;
#endif
}

INLINE words dot_bytes(words a, words b, bool a_signed, bool b_signed)
{
#if WIDTH == 16
    /* A signed byte is the unsigned one with its top bit flipped, less 128. */
    if (a_signed && b_signed)
        return add_byte_products(splat(0), a ^ 0x80808080, b) -
               add_byte_products(splat(0), splat(0x80808080), b);
#endif
    return dot_halves(widen_bytes(a, false, a_signed), widen_bytes(b, false, b_signed)) +
           dot_halves(widen_bytes(a, true, a_signed), widen_bytes(b, true, b_signed));
}

INLINE uint32_t parameter_word(const struct warp *warp, uint32_t offset)
{
    uint32_t value;
    memcpy(&value, warp->executor->parameters.bytes + offset, sizeof value);
    return value;
}

LANEWISE(run_constant, splat(immediate))
LANEWISE(run_parameter, splat(parameter_word(warp, immediate)))
LANEWISE(run_move, a)
LANEWISE(run_add, a + b)
LANEWISE(run_sub, a - b)
LANEWISE(run_mul, (a * b))
LANEWISE(run_mad, (a * b) + c)
LANEWISE_PAIR(run_mul_wide_u, (a * b), high_product(a, b))
LANEWISE_PAIR(run_mul_wide_s, (a * b), high_product(a, b) - (signs(a) & b) - (signs(b) & a))
LANEWISE(run_and, (a & b))
LANEWISE(run_or, a | b)
LANEWISE(run_xor, a ^ b)
LANEWISE(run_shl, shift_left(a, b))
LANEWISE(run_shr_u, shift_right(a, b))
LANEWISE(run_shr_s, shift_right_signed(a, b))
LANEWISE(run_min_u, least(a, b))
LANEWISE(run_min_s, least_signed(a, b))
LANEWISE(run_max_u, greatest(a, b))
LANEWISE(run_max_s, greatest_signed(a, b))
LANEWISE(run_equal, a == b)
LANEWISE(run_unequal, a != b)
LANEWISE(run_less_u, a < b)
LANEWISE(run_less_s, (ints)a < (ints)b)
LANEWISE(run_at_most_u, a <= b)
LANEWISE(run_at_most_s, (ints)a <= (ints)b)
LANEWISE(run_select, choose(c, a, b))
LANEWISE(run_pack, a | b << 16)
LANEWISE(run_field, (a << immediate >> variant & b) | c)
LANEWISE(run_permute, permute(a, b, c))
LANEWISE(run_dot4, c + (immediate == 3 ? dot_bytes(a, b, true, true)
                                       : dot_bytes(a, b, immediate & 1, immediate & 2)))

LANEWISE(run_dot8, e + dot_bytes(a, b, true, true) + dot_bytes(c, d, true, true))

LANEWISE_PAIR(run_add64, a + c, b + d + (((a & c) | ((a | c) & ~low)) >> 31))
LANEWISE_PAIR(run_sub64, a - c, b - d + (words)(a < c))
LANEWISE_PAIR(run_mul64, (a * c), high_product(a, c) + a * d + b * c)
LANEWISE_PAIR(run_shl64, shift_left(a, c), shift_left(b, c) | carried_left(a, c))
LANEWISE_PAIR(run_shr64_u, shift_low_word_right(a, b, c, false), shift_right(b, c))
LANEWISE_PAIR(run_shr64_s, shift_low_word_right(a, b, c, true), shift_right_signed(b, c))
LANEWISE(run_equal64, (a == c) & (b == d))
LANEWISE(run_less64_u, (b < d) | ((b == d) & (a < c)))
LANEWISE(run_less64_s, ((ints)b < (ints)d) | ((b == d) & (a < c)))

typedef double doubles __attribute__((vector_size(WIDTH * 8)));

/* Below 2^31 a quotient is never so near a whole number that rounding it to f64 reaches one. */
INLINE bool divide_small(const struct op *op, uint8_t *rows, uint32_t active)
{
    words unfit = {0};
    FOR_EACH_PART (i)
        unfit |=
            expand_mask(active, i) & (VECTORS(3)[i] | VECTORS(5)[i] |
                                      (VECTORS(2)[i] | VECTORS(4)[i] | (VECTORS(4)[i] - 1)) >> 31);
    if (!is_zero(unfit))
        return false;
    FOR_EACH_PART (i) {
        words a = VECTORS(2)[i] & INT32_MAX, b = greatest_signed(VECTORS(4)[i], splat(1));
        words quotient = (words) __builtin_convertvector(
            __builtin_convertvector((ints)a, doubles) / __builtin_convertvector((ints)b, doubles),
            ints);
        VECTORS(0)[i] = op->variant == SCALAR_DIVIDE ? quotient : a - quotient * b;
        VECTORS(1)[i] = splat(0);
    }
    return true;
}

INLINE bool lanes_agree(const struct op *op, const uint8_t *rows, uint32_t active)
{
    unsigned lane = __builtin_ctz(active);
    words differences = {0};
    FOR_EACH_PART (i) {
        words own = {0};
        UNROLLED for (unsigned source = 2; source < 8; source++) own |=
            VECTORS(source)[i] ^ ROW(source)[lane];
        differences |= own & expand_mask(active, i);
    }
    return is_zero(differences);
}

/* Takes the cases that need not go a lane at a time. */
HANDLER(run_scalar)
{
    if (op->variant <= SCALAR_REMAINDER && divide_small(op, rows, warp->active))
        return NEXT;
    if (!lanes_agree(op, rows, warp->active))
        return scalar_by_lane(op, rows, warp);
    uint64_t value = scalar_of_lane(op, rows, __builtin_ctz(warp->active));
    FOR_EACH_PART (i) {
        VECTORS(0)[i] = splat((uint32_t)value);
        VECTORS(1)[i] = splat((uint32_t)(value >> 32));
    }
    return NEXT;
}

handler_table TABLE(integer_handlers) = {
    [OP_CONSTANT] = run_constant,
    [OP_PARAMETER] = run_parameter,
    [OP_MOVE] = run_move,
    [OP_ADD] = run_add,
    [OP_SUB] = run_sub,
    [OP_MUL] = run_mul,
    [OP_MAD] = run_mad,
    [OP_MUL_WIDE_U] = run_mul_wide_u,
    [OP_MUL_WIDE_S] = run_mul_wide_s,
    [OP_AND] = run_and,
    [OP_OR] = run_or,
    [OP_XOR] = run_xor,
    [OP_SHL] = run_shl,
    [OP_SHR_U] = run_shr_u,
    [OP_SHR_S] = run_shr_s,
    [OP_MIN_U] = run_min_u,
    [OP_MIN_S] = run_min_s,
    [OP_MAX_U] = run_max_u,
    [OP_MAX_S] = run_max_s,
    [OP_EQUAL] = run_equal,
    [OP_UNEQUAL] = run_unequal,
    [OP_LESS_U] = run_less_u,
    [OP_LESS_S] = run_less_s,
    [OP_AT_MOST_U] = run_at_most_u,
    [OP_AT_MOST_S] = run_at_most_s,
    [OP_SELECT] = run_select,
    [OP_PACK] = run_pack,
    [OP_FIELD] = run_field,
    [OP_PERMUTE] = run_permute,
    [OP_DOT4] = run_dot4,
    [OP_DOT8] = run_dot8,
    [OP_SCALAR] = run_scalar,
    [OP_ADD64] = run_add64,
    [OP_SUB64] = run_sub64,
    [OP_MUL64] = run_mul64,
    [OP_SHL64] = run_shl64,
    [OP_SHR64_U] = run_shr64_u,
    [OP_SHR64_S] = run_shr64_s,
    [OP_EQUAL64] = run_equal64,
    [OP_LESS64_U] = run_less64_u,
    [OP_LESS64_S] = run_less64_s,
};
