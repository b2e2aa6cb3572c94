/* Vector handlers for f32 and f16. Rounding and flushing come from the CPU's mode. */
#include "softgpu/ptx/simd/vector.h"

#define F32_INFINITY UINT32_C(0x7f800000)

INLINE words is_nan(words a)
{
    return (words)((ints)(a & INT32_MAX) > (int32_t)F32_INFINITY);
}

/* Compares bits, so that -0 is below +0 and the CPU's mode plays no part. */
INLINE words extreme(words a, words b, bool greater)
{
    ints a_key = (ints)(a ^ (words)((ints)a >> 31) >> 1),
         b_key = (ints)(b ^ (words)((ints)b >> 31) >> 1);
    words take_a = (words)(greater ? a_key > b_key : a_key < b_key);
    return choose(is_nan(a), choose(is_nan(b), splat(INT32_MAX), b),
                  choose(take_a | is_nan(b), a, b));
}

INLINE words relate(floats a, floats b, uint32_t relations)
{
    words less = (words)(a < b), equal = (words)(a == b), greater = (words)(a > b);
    words unordered = splat(relations & RELATION_UNORDERED ? UINT32_MAX : 0);
    return unordered ^ ((less & (unordered ^ (relations & RELATION_LESS ? UINT32_MAX : 0))) |
                        (equal & (unordered ^ (relations & RELATION_EQUAL ? UINT32_MAX : 0))) |
                        (greater & (unordered ^ (relations & RELATION_GREATER ? UINT32_MAX : 0))));
}

INLINE floats power_of_two(ints exponent)
{
    return (floats)((words)(exponent + 127) << 23);
}

/* 2^whole times the Taylor series of 2^rest, which is within one unit in the last place. */
INLINE floats exponential(floats x)
{
    static const float series[] = {1.52527338e-5F, 1.54035304e-4F, 1.33335581e-3F, 9.61812911e-3F,
                                   5.55041087e-2F, 0.240226507F,   0.693147181F,   1};
    const float rounder = 0x1.8p23F;
    words size = (words)x & INT32_MAX;
    floats bounded = (floats)(least(size, (words)((floats){0} + 200)) | ((words)x ^ size));
    floats shifted = bounded + rounder, rest = bounded - (shifted - rounder),
           sum = (floats){0} + series[0];
    UNROLLED for (unsigned i = 1; i < COUNT_OF(series); i++) sum =
        fused(sum, rest, (floats){0} + series[i]);
    ints whole = (ints)shifted - (ints)((floats){0} + rounder);
    return (floats)choose(
        is_nan((words)x), splat(INT32_MAX),
        (words)(sum * power_of_two(whole >> 1) * power_of_two(whole - (whole >> 1))));
}

INLINE words saturate_to_int(words a)
{
    return (truncate_to_int((floats)a) ^ (words)((floats)a >= 0x1p31F)) & ~is_nan(a);
}

INLINE floats from_int(words a)
{
    return __builtin_convertvector((ints)a, floats);
}

/* From 2^23 up, every f32 is whole already. */
INLINE floats whole_part(words a)
{
    words size = a & INT32_MAX, whole = (words)from_int(truncate_to_int((floats)size));
    return (floats)choose((words)((ints)size < 0x4b000000), whole | (a ^ size), a);
}

INLINE words round_to_bfloat(words a)
{
    return choose(is_nan(a), splat(0x7fff), (a + 0x7fff + (a >> 16 & 1)) >> 16);
}

LANEWISE(run_add, canonical((floats)a + (floats)b))
LANEWISE(run_sub, canonical((floats)a - (floats)b))
LANEWISE(run_mul, canonical((floats)a *(floats)b))
LANEWISE(run_fma, canonical(fused((floats)a, (floats)b, (floats)c)))
LANEWISE(run_mul_f16, canonical(widen_half(a >> immediate) * (floats)b))
LANEWISE(run_fma_f16, canonical(fused(widen_half(a >> immediate), (floats)b, (floats)c)))
LANEWISE(run_fma_s32, canonical(fused(from_int(a), (floats)b, (floats)c)))
LANEWISE(run_fma_scaled_s32, canonical(fused(from_int(a) * (floats)d, (floats)b, (floats)c)))
LANEWISE(run_truncate, canonical(whole_part(a)))
LANEWISE(run_div, canonical((floats)a / (floats)b))
LANEWISE(run_sqrt, canonical(square_root((floats)a)))
LANEWISE(run_exp2, exponential((floats)a))
LANEWISE(run_min, extreme(a, b, false))
LANEWISE(run_max, extreme(a, b, true))
LANEWISE(run_flush, a & ~((words)((a & F32_INFINITY) == 0) >> 1))
LANEWISE(run_compare, relate((floats)a, (floats)b, immediate))
LANEWISE(run_f32_from_s32, from_int(a))
LANEWISE(run_s32_from_f32, saturate_to_int(a))
LANEWISE(run_f32_from_f16, canonical(widen_half(a >> immediate)))
LANEWISE(run_f16_from_f32, narrow_to_half(canonical((floats)a)))
LANEWISE(run_f16x2_from_f32,
         narrow_to_half(canonical((floats)a)) | narrow_to_half(canonical((floats)b)) << 16)
LANEWISE(run_bf16_from_f32, round_to_bfloat(a))

/* f32 has more than twice f16's precision, so rounding through it is as good as rounding once. */
INLINE void half_arithmetic(const struct op *op, uint8_t *rows, enum code code)
{
    words *result = VECTORS(0);
    const words *first = VECTORS(1), *second = VECTORS(2);
    FOR_EACH_PART (i) {
        floats a[2], b[2];
        widen_pairs(first + i, a);
        widen_pairs(second + i, b);
        UNROLLED for (unsigned j = 0; j < 2; j++) a[j] =
            canonical(code == OP_HADD2   ? a[j] + b[j]
                      : code == OP_HSUB2 ? a[j] - b[j]
                                         : a[j] * b[j]);
        result[i] = narrow_to_pairs(a[0], a[1]);
    }
}

HANDLER(run_half_add)
{
    half_arithmetic(op, rows, OP_HADD2);
    return NEXT;
}

HANDLER(run_half_sub)
{
    half_arithmetic(op, rows, OP_HSUB2);
    return NEXT;
}

HANDLER(run_half_mul)
{
    half_arithmetic(op, rows, OP_HMUL2);
    return NEXT;
}

handler_table TABLE(float_handlers) = {
    [OP_FADD] = run_add,
    [OP_FSUB] = run_sub,
    [OP_FMUL] = run_mul,
    [OP_FMA] = run_fma,
    [OP_FMUL_F16] = run_mul_f16,
    [OP_FMA_F16] = run_fma_f16,
    [OP_FMA_S32] = run_fma_s32,
    [OP_FMA_SCALED_S32] = run_fma_scaled_s32,
    [OP_FTRUNCATE] = run_truncate,
    [OP_FDIV] = run_div,
    [OP_FSQRT] = run_sqrt,
    [OP_FEXP2] = run_exp2,
    [OP_FMIN] = run_min,
    [OP_FMAX] = run_max,
    [OP_FLUSH] = run_flush,
    [OP_FCOMPARE] = run_compare,
    [OP_F32_FROM_S32] = run_f32_from_s32,
    [OP_S32_FROM_F32] = run_s32_from_f32,
    [OP_F32_FROM_F16] = run_f32_from_f16,
    [OP_F16_FROM_F32] = run_f16_from_f32,
    [OP_F16X2_FROM_F32] = run_f16x2_from_f32,
    [OP_BF16_FROM_F32] = run_bf16_from_f32,
    [OP_HADD2] = run_half_add,
    [OP_HSUB2] = run_half_sub,
    [OP_HMUL2] = run_half_mul,
};
