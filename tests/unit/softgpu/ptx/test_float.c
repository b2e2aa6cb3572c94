/* Floating-point instructions, against values worked out from the PTX ISA and against C. */
#include <math.h>
#include <xmmintrin.h>

#include "harness.h"

#define ONE 0x3f800000
#define INF 0x7f800000
#define SOME_NAN 0xffc00001
#define PTX_NAN 0x7fffffff
#define MINUS 0x80000000
#define ONE64 0x3ff0000000000000

static uint64_t sources[1 << 16][3], results[1 << 16];

static void arithmetic_rounds_as_told(void **state)
{
    CHECK({"add.f32 d, a, b", ONE, 0x33800000, 0, ONE}, {"add.rp.f32 d, a, b", ONE, 1, 0, ONE + 1},
          {"sub.rz.f32 d, a, b", ONE, 1, 0, ONE - 1}, {"sub.rm.f32 d, a, a", ONE, 0, 0, MINUS},
          {"mul.rz.f32 d, a, a", 0x7f000000, 0, 0, INF - 1},
          {"add.rp.f32 d, a, b; add.f32 d, d, b", ONE, 1, 0, ONE + 1},
          {"fma.rn.f32 d, a, a, c", ONE + 1, 0, MINUS | (ONE + 2), 0x28800000},
          {"fma.rm.f32 d, a, a, c", ONE, 0, MINUS | 1, ONE - 1},
          {"div.rn.f32 d, a, b", ONE, 0x40400000, 0, 0x3eaaaaab},
          {"div.rz.f32 d, a, b", ONE, 0x40400000, 0, 0x3eaaaaaa},
          {"sqrt.rp.f32 d, a", 0x40000000, 0, 0, 0x3fb504f4},
          {"add.rp.f64 dd, ad, bd", ONE64, 1, 0, ONE64 + 1},
          {"sub.f64 dd, ad, 0.5", ONE64, 0, 0, 0x3fe0000000000000},
          {"mul.rm.f64 dd, ad, bd", 0, ONE64, 0, 0},
          {"fma.rn.f64 dd, ad, ad, cd", ONE64 + 1, 0, 0xbff0000000000002, 0x3970000000000000},
          {"div.rp.f64 dd, ad, 0d4008000000000000", ONE64, 0, 0, 0x3fd5555555555556},
          {"sqrt.rn.f64 dd, ad", 0x4000000000000000, 0, 0, 0x3ff6a09e667f3bcd},
          {"rcp.rn.f64 dd, ad", 0x4000000000000000, 0, 0, 0x3fe0000000000000});
}

static void pairs_of_singles_are_computed_apart(void **state)
{
    const uint64_t three_and_one = 0x404000003f800000, two_and_tiny = 0x4000000000000001;
    CHECK({"add.f32x2 dd, ad, bd", three_and_one, two_and_tiny, 0, 0x40a000003f800000},
          {"add.rp.f32x2 dd, ad, bd", three_and_one, two_and_tiny, 0, 0x40a000003f800001},
          {"sub.rz.f32x2 dd, ad, bd", three_and_one, two_and_tiny, 0, 0x3f8000003f7fffff},
          {"mul.f32x2 dd, ad, bd", three_and_one, two_and_tiny, 0, 0x40c0000000000001},
          {"mul.ftz.f32x2 dd, ad, bd", three_and_one, two_and_tiny, 0, 0x40c0000000000000},
          {"fma.rn.f32x2 ad, ad, ad, cd; mov.b64 dd, ad", three_and_one, 0, 0x3f80000040000000,
           0x4120000040400000});
}

static void min_and_max_take_a_third_value(void **state)
{
    CHECK({"max.f32 d, a, b, c", MINUS | INF, 0, ONE, ONE}, {"min.f32 d, a, b, c", ONE, 1, INF, 1},
          {"max.f32 d, a, b, c", ONE, 0, SOME_NAN, ONE},
          {"max.NaN.f32 d, a, b, c", SOME_NAN, 0, ONE, PTX_NAN},
          {"max.abs.f32 d, a, b, c", ONE, MINUS | INF, 0, INF},
          {"min.ftz.abs.f32 d, a, b, c", MINUS | ONE, ONE, 1, 0});
}

static void subnormals_are_flushed_only_by_ftz(void **state)
{
    CHECK({"add.f32 d, a, a", 1, 0, 0, 2}, {"add.ftz.f32 d, a, a", MINUS | 1, 0, 0, MINUS},
          {"mul.ftz.f32 d, a, 0f3f000000", 0x00800000, 0, 0, 0},
          {"fma.rn.ftz.f32 d, a, b, c", 1, 0x7f000000, 0, 0},
          {"mul.ftz.f32 b, b, b; mul.ftz.f32 b, b, b; mul.f32 d, a, b", 1, ONE, 0, 1},
          {"mul.ftz.f32 b, b, b; mul.ftz.f32 b, b, b; cvt.f64.f32 dd, b; mul.f64 dd, ad, dd", 1,
           ONE, 0, 1},
          {"setp.gt.f32 dp, a, b", 1, 0, 0, 1}, {"setp.gt.ftz.f32 dp, a, b", 1, 0, 0, 0},
          {"max.ftz.f32 d, a, b", 1, 0, 0, 0}, {"abs.ftz.f32 d, a", MINUS | 1, 0, 0, 0},
          {"neg.f32 d, a", 1, 0, 0, MINUS | 1}, {"ex2.approx.f32 d, a", 0xc3150000, 0, 0, 1},
          {"ex2.approx.ftz.f32 d, a", 0xc2fe0000, 0, 0, 0},
          {"cvt.rpi.ftz.f32.f32 d, a", 1, 0, 0, 0}, {"cvt.rpi.f32.f32 d, a", 1, 0, 0, ONE},
          {"add.ftz.f16 dh, ah, ah", 1, 0, 0, 0});
}

static void the_callers_float_mode_neither_matters_nor_changes(void **state)
{
    unsigned usual = _mm_getcsr(), flushing_upwards = 0xdfc0;
    _mm_setcsr(flushing_upwards);
    enum ptx_status status =
        run_body(1, "add.f32 %%r0, 0f00000001, 0f3f800000; st.u32 [out], %%r0;");
    unsigned after = _mm_getcsr();
    _mm_setcsr(usual);
    assert_ok(status);
    assert_int_equal(after, flushing_upwards);
    assert_int_equal(device.out[0], ONE);
}

static void nans_and_infinities_follow_the_isa(void **state)
{
    CHECK(
        {"add.f32 d, a, b", SOME_NAN, ONE, 0, PTX_NAN}, {"sub.f32 d, a, a", INF, 0, 0, PTX_NAN},
        {"add.sat.f32 d, a, b", SOME_NAN, ONE, 0, 0},
        {"mul.sat.f32 d, a, a", 0x40000000, 0, 0, ONE}, {"min.f32 d, a, b", SOME_NAN, ONE, 0, ONE},
        {"max.f32 d, a, b", ONE, SOME_NAN, 0, ONE}, {"max.f32 d, a, a", SOME_NAN, 0, 0, PTX_NAN},
        {"max.NaN.f32 d, a, b", ONE, SOME_NAN, 0, PTX_NAN}, {"min.f32 d, a, b", 0, MINUS, 0, MINUS},
        {"max.f64 dd, ad, bd", 0x8000000000000000, 0, 0, 0},
        {"setp.ne.f32 dp, a, b", SOME_NAN, ONE, 0, 0},
        {"setp.neu.f32 dp, a, b", SOME_NAN, ONE, 0, 1}, {"setp.ltu.f32 dp, a, b", INF, ONE, 0, 0},
        {"setp.nan.f64 dp, ad, bd", UINT64_MAX, 0, 0, 1}, {"testp.finite.f32 dp, a", INF, 0, 0, 0},
        {"testp.notanumber.f64 dp, ad", UINT64_MAX, 0, 0, 1},
        {"testp.subnormal.f32 dp, a", MINUS | 1, 0, 0, 1},
        {"copysign.f32 d, a, b", MINUS, ONE, 0, MINUS | ONE},
        {"copysign.f64 dd, ad, bd", UINT64_MAX, ONE64 + 1, 0, 0xbff0000000000001},
        {"div.approx.f32 d, a, b", ONE, 0x7f000000, 0, 0},
        {"div.approx.ftz.f32 d, a, b", INF, 0x7f000000, 0, PTX_NAN},
        {"div.full.f32 d, a, a", 0x7f000000, 0, 0, ONE},
        {"rcp.approx.ftz.f32 d, a", MINUS, 0, 0, MINUS | INF},
        {"rsqrt.approx.f32 d, a", 0x40800000, 0, 0, 0x3f000000},
        {"lg2.approx.f32 d, a", 0, 0, 0, MINUS | INF},
        {"ex2.approx.ftz.f32 d, a", MINUS | INF, 0, 0, 0},
        {"ex2.approx.f32 d, a", 0x43000000, 0, 0, INF},
        {"ex2.approx.f32 d, a", SOME_NAN, 0, 0, PTX_NAN}, {"tanh.approx.f32 d, a", INF, 0, 0, ONE},
        {"sin.approx.f32 d, a", INF, 0, 0, PTX_NAN},
        {"cos.approx.f32 d, a", 0x40490fdb, 0, 0, MINUS | ONE});
}

static void conversions_round_and_saturate(void **state)
{
    CHECK({"cvt.rzi.s32.f32 d, a", 0x4f000000, 0, 0, 0x7fffffff},
          {"cvt.rzi.s32.f32 d, a", MINUS | INF, 0, 0, MINUS},
          {"cvt.rzi.s32.f32 d, a", SOME_NAN, 0, 0, 0},
          {"cvt.rzi.u32.f32 d, a", MINUS | ONE, 0, 0, 0},
          {"cvt.rni.s32.f32 d, a", 0x40200000, 0, 0, 2},
          {"cvt.rmi.s32.f32 d, a", 0xc0200000, 0, 0, 0xfffffffd},
          {"cvt.rzi.f32.f32 d, a", 0xbf000000, 0, 0, MINUS},
          {"cvt.rzi.f32.f32 d, a", 0x7e000001, 0, 0, 0x7e000001},
          {"cvt.rzi.u64.f64 dd, ad", 0x43f0000000000000, 0, 0, UINT64_MAX},
          {"cvt.rzi.s64.f32 dd, a", SOME_NAN, 0, 0, 0x8000000000000000},
          {"cvt.rni.sat.s8.f32 dh, a", 0xc3fa0000, 0, 0, 0xff80},
          {"cvt.rzi.s32.f16 d, ah", 0xc100, 0, 0, 0xfffffffe},
          {"cvt.rn.f32.s32 d, a", 0x1000001, 0, 0, 0x4b800000},
          {"cvt.rp.f32.s32 d, a", 0x1000001, 0, 0, 0x4b800001},
          {"cvt.rn.f32.s16 d, ah", 0xffff, 0, 0, MINUS | ONE},
          {"cvt.rn.f32.u32 d, a", 0xffffffff, 0, 0, 0x4f800000},
          {"cvt.rz.f32.u64 d, ad", UINT64_MAX, 0, 0, 0x5f7fffff},
          {"cvt.rn.f16.s32 dh, a", 65520, 0, 0, 0x7c00},
          {"cvt.rz.f16.f32 dh, a", 0x7f000000, 0, 0, 0x7bff},
          {"cvt.rn.satfinite.f16.f32 dh, a", INF, 0, 0, 0x7bff},
          {"cvt.rn.relu.f16x2.f32 d, a, b", ONE, MINUS | ONE, 0, 0x3c000000},
          {"cvt.rn.f16x2.f32 d, a, b", SOME_NAN, 0xc0000000, 0, 0x7fffc000},
          {"cvt.rn.f16.f32 ah, a; mov.b32 a, 0; cvt.rn.f16.f32 bh, b; mov.b32 d, {ah, bh}", ONE,
           INF, 0, 0x7c003c00},
          {"mov.b32 {ah, bh}, a; cvt.f32.f16 d, ah", 0xffff3c00, 0, 0, ONE},
          {"cvt.rn.bf16.f32 dh, a", 0x3f818000, 0, 0, 0x3f82},
          {"cvt.rn.bf16x2.f32 d, a, b", SOME_NAN, 0x3f808000, 0, 0x7fff3f80},
          {"cvt.f32.bf16 d, ah", 0xbf80, 0, 0, MINUS | ONE},
          {"cvt.rna.tf32.f32 d, a", ONE + 0x1000, 0, 0, ONE + 0x2000},
          {"cvt.rn.satfinite.e4m3x2.f32 dh, a, b", INF, ONE, 0, 0x7e38},
          {"cvt.rn.f16x2.e4m3x2 d, ah", 0x7e01, 0, 0, 0x5f001800},
          {"cvt.sat.f32.f32 d, a", MINUS | ONE, 0, 0, 0},
          {"cvt.rn.f32.f64 d, ad", 0x36a0000000000000, 0, 0, 1},
          {"cvt.f64.f32 dd, a", 1, 0, 0, 0x36a0000000000000});
}

static void halves_and_bfloats_round_once(void **state)
{
    CHECK({"fma.rn.f16 dh, ah, ah, ch", 0x3c01, 0, 0xbc02, 0x0010},
          {"fma.rn.relu.f16x2 d, a, a, c", 0x3c003c00, 0, 0x4000c000, 0x42000000},
          {"fma.rn.bf16 dh, ah, bh, ch", 0x3fc0, 0x3f81, 0x8001, 0x3fc1},
          {"sub.bf16x2 d, a, b", 0x40004000, 0x3f804040, 0, 0x3f80bf80},
          {"mul.bf16 dh, ah, bh", 0x8000, 0x3f80, 0, 0x8000},
          {"neg.f16x2 d, a", 0x3c00bc00, 0, 0, 0xbc003c00},
          {"max.f16x2 d, a, b", 0x7fff3c00, 0xbc004000, 0, 0xbc004000},
          {"ex2.approx.f16x2 d, a", 0x3c004000, 0, 0, 0x40004400},
          {"set.lt.f16x2.f16x2 d, a, b", 0x00004000, 0x3c003c00, 0, 0x3c000000},
          {"setp.gt.f16x2 %p0|dp, a, b", 0x40000000, 0x3c003c00, 0, 1});
}

static void every_half_widens_exactly(void **state)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        sources[i][0] = i;
    evaluate("cvt.f32.f16 d, ah", sources, results, COUNT_OF(sources));
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        assert_int_equal(results[i], bits_of_float((float)value_of_half(i)));
}

static void floats_narrow_to_the_nearest_half(void **state)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        float middle = (float)((value_of_half(i) + value_of_half(i + 1)) / 2);
        sources[i][0] = i % 7 ? bits_of_float(middle) + random_bits() % 3 - 1 : random_bits();
    }
    static const char *const codes[] = {"cvt.rn.f16.f32 dh, a",
                                        "cvt.f64.f32 ad, a; cvt.rn.f16.f64 dh, ad"};
    for (size_t code = 0; code < COUNT_OF(codes); code++) {
        evaluate(codes[code], sources, results, COUNT_OF(sources));
        for (size_t i = 0; i < COUNT_OF(sources); i++)
            assert_int_equal(results[i], nearest_half(float_of_bits(sources[i][0])));
    }
}

static void half_pairs_agree_with_exact_arithmetic(void **state)
{
    enum {
        COUNT = 8192
    };
    static const char *const codes[] = {"add.f16x2 d, a, b", "sub.f16x2 d, a, b",
                                        "mul.f16x2 d, a, b", "fma.rn.f16x2 d, a, b, c"};
    for (size_t i = 0; i < 3 * (size_t)COUNT; i++)
        sources[i / 3][i % 3] = random_bits();
    for (size_t code = 0; code < COUNT_OF(codes); code++) {
        evaluate(codes[code], sources, results, COUNT);
        for (size_t i = 0; i < 2 * (size_t)COUNT; i++) {
            unsigned shift = i % 2 * 16;
            const uint64_t *from = sources[i / 2];
            double a = value_of_half(from[0] >> shift), b = value_of_half(from[1] >> shift);
            const double exact[] = {a + b, a - b, a * b, a * b + value_of_half(from[2] >> shift)};
            assert_int_equal(results[i / 2] >> shift & 0xffff, nearest_half(exact[code]));
        }
    }
}

static void ex2_is_within_the_isas_two_ulps(void **state)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        sources[i][0] = bits_of_float((float)i * 0.00431F - 152);
    evaluate("ex2.approx.f32 d, a", sources, results, COUNT_OF(sources));
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        assert_in_range(results[i] + 2 -
                            bits_of_float((float)exp2((double)float_of_bits(sources[i][0]))),
                        0, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_rounds_as_told),
        cmocka_unit_test(pairs_of_singles_are_computed_apart),
        cmocka_unit_test(min_and_max_take_a_third_value),
        cmocka_unit_test(subnormals_are_flushed_only_by_ftz),
        cmocka_unit_test(the_callers_float_mode_neither_matters_nor_changes),
        cmocka_unit_test(nans_and_infinities_follow_the_isa),
        cmocka_unit_test(conversions_round_and_saturate),
        cmocka_unit_test(halves_and_bfloats_round_once),
        cmocka_unit_test(every_half_widens_exactly),
        cmocka_unit_test(floats_narrow_to_the_nearest_half),
        cmocka_unit_test(half_pairs_agree_with_exact_arithmetic),
        cmocka_unit_test(ex2_is_within_the_isas_two_ulps),
    };
    return run_in_every_mode(tests, COUNT_OF(tests));
}
