/* Sequences that the engine joins, and operations with a quick case, against the same in C. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "harness.h"

enum {
    COUNT = 2048
};

static uint64_t sources[COUNT][3], results[COUNT];

/* Mostly numbers of a moderate size, so that sums and products round. */
static uint32_t random_float(void)
{
    static const uint32_t edges[] = {0,          1,          0x007fffff, 0x00800000,
                                     0x3f7fffff, 0x4affffff, 0x4b000000, 0x4f000000,
                                     0x7f7fffff, 0x7f800000, 0x7f800001, 0x7c00fc01};
    uint32_t bits = (uint32_t)random_bits();
    if (random_bits() % 8 == 0)
        return edges[random_bits() % COUNT_OF(edges)] | (bits & 0x80000000);
    return (bits & 0x8fffffff) + 0x3c000000;
}

static void check(const char *code, uint64_t (*model)(uint64_t a, uint64_t b, uint64_t c))
{
    evaluate(code, (const uint64_t(*)[3])sources, results, COUNT);
    for (unsigned i = 0; i < COUNT; i++)
        if (results[i] != model(sources[i][0], sources[i][1], sources[i][2]))
            fail_msg("%s of %" PRIx64 ", %" PRIx64 ", %" PRIx64 " gave %" PRIx64, code,
                     sources[i][0], sources[i][1], sources[i][2], results[i]);
}

static void draw_floats(void)
{
    for (unsigned i = 0; i < 3 * COUNT; i++)
        sources[i / 3][i % 3] = random_float();
}

#define MODEL(name, value)                                   \
    static uint64_t name(uint64_t a, uint64_t b, uint64_t c) \
    {                                                        \
        return value;                                        \
    }
#define F(bits) float_of_bits(bits)
#define HALF(bits) ((float)value_of_half(bits))

MODEL(low_half_times, bits_of_float(HALF(a) * F(b)))
MODEL(high_half_fma, bits_of_float(fmaf(HALF(a >> 16), F(b), F(c))))
MODEL(integer_fma, bits_of_float(fmaf((float)(int32_t)a, F(b), F(c))))
MODEL(scaled_integer_fma, bits_of_float(fmaf((float)(int32_t)a *F(b), F(c), F(a))))
MODEL(whole_part, bits_of_float(truncf(F(a))))
MODEL(sine, bits_of_float((float)sin((double)F(a))))
MODEL(reciprocal_root, bits_of_float((float)(1 / sqrt((double)F(a)))))

static void conversions_join_the_products_that_use_them(void **state)
{
    draw_floats();
    check("mov.b32 {%h0, %h1}, a; cvt.f32.f16 %r0, %h0; mul.f32 d, b, %r0", low_half_times);
    check("mov.b32 {%h0, %h1}, a; cvt.f32.f16 %r0, %h1; fma.rn.f32 d, %r0, b, c", high_half_fma);
    check("cvt.rn.f32.s32 %r0, a; fma.rn.f32 d, b, %r0, c", integer_fma);
    check("cvt.rn.f32.s32 %r0, a; mul.f32 %r1, b, %r0; fma.rn.f32 d, c, %r1, a",
          scaled_integer_fma);
    /* A source that changes in between must not be read late. */
    check("cvt.rn.f32.s32 %r0, a; mul.f32 %r1, b, %r0; mov.b32 %r2, a; not.b32 a, a; not.b32 b, b;"
          "fma.rn.f32 d, c, %r1, %r2",
          scaled_integer_fma);
}

static void joined_operations_keep_their_own_rounding(void **state)
{
    CHECK({"cvt.rn.f32.s32 %r0, a; fma.rz.f32 d, %r0, b, c", 0x1000003, 0x3f800000, 0, 0x4b800002},
          {"cvt.rn.f32.s32 %r0, a; mul.rz.f32 %r1, %r0, b; fma.rn.f32 d, %r1, c, 0f00000000", 3,
           0x3f800001, 0x3f800000, 0x40400001},
          {"cvt.rn.f32.s32 %r0, a; mul.ftz.f32 %r1, %r0, b; fma.rn.f32 d, %r1, c, 0f00000000", 3, 1,
           0x3f800000, 0},
          {"cvt.f32.f16 %r0, ah; mul.rp.f32 d, %r0, b", 0x3c01, 0x3f800001, 0, 0x3f802002});
}

static void roundings_and_functions_of_f32_match_libm(void **state)
{
    draw_floats();
    check("cvt.rzi.f32.f32 d, a", whole_part);
    check("cvt.rzi.ftz.f32.f32 d, a", whole_part);
    check("sin.approx.f32 d, a", sine);
    check("rsqrt.approx.f32 d, a", reciprocal_root);
}

static uint32_t dot(uint64_t a, uint64_t b, bool a_signed)
{
    int sum = 0;
    for (unsigned i = 0; i < 32; i += 8)
        sum += (a_signed ? (int8_t)(a >> i) : (uint8_t)(a >> i)) * (int8_t)(b >> i);
    return (uint32_t)sum;
}

MODEL(two_dots, (uint32_t)(dot(a, b, true) + dot(b, c, true) + c))
MODEL(mixed_dots, (uint32_t)(dot(a, b, false) + dot(b, c, true) + c))

static void chained_dot_products_add_up(void **state)
{
    for (unsigned i = 0; i < 3 * COUNT; i++)
        sources[i / 3][i % 3] = i % 5 ? (uint32_t)random_bits() : 0x80808080;
    check("dp4a.s32.s32 %r0, a, b, c; dp4a.s32.s32 d, b, c, %r0", two_dots);
    check("dp4a.u32.s32 %r0, a, b, c; dp4a.s32.s32 d, b, c, %r0", mixed_dots);
}

MODEL(left_field, (uint32_t)((a << 31 & b) | c))
MODEL(right_field, (a >> 5 & b))
MODEL(two_fields, (a >> 5 & b) | (a & c) | b >> 9)
MODEL(lost_field, c)

static void shifts_masks_and_unions_join(void **state)
{
    for (unsigned i = 0; i < 3 * COUNT; i++)
        sources[i / 3][i % 3] = (uint32_t)random_bits();
    check("shl.b32 %r0, a, 31; and.b32 %r1, b, %r0; or.b32 d, c, %r1", left_field);
    check("shr.u32 %r0, a, 5; and.b32 d, %r0, b", right_field);
    check("shr.u32 %r0, a, 5; and.b32 %r1, %r0, b; and.b32 %r2, a, c; or.b32 %r3, %r1, %r2; "
          "shr.u32 %r4, b, 9; or.b32 d, %r3, %r4",
          two_fields);
    check("shl.b32 %r0, a, 32; and.b32 %r1, %r0, b; or.b32 d, %r1, c", lost_field);
}

MODEL(quotient, b ? a / b : UINT64_MAX)
MODEL(rest, b ? a % b : a)

/* Now and then one lane of a warp has a source that is too large for the quick way, or a zero. */
static void division_is_exact_beside_every_multiple(void **state)
{
    for (unsigned i = 0; i < COUNT; i++) {
        uint64_t b = (random_bits() >> (33 + random_bits() % 31)) | 1;
        uint64_t a = INT32_MAX / b * b - random_bits() % 2;
        unsigned oddity = random_bits() % 256;
        sources[i][0] = a + (oddity < 2 ? UINT64_C(1) << (31 + oddity) : 0);
        sources[i][1] = oddity == 2 ? 0 : b + (oddity - 3 < 2 ? UINT64_C(1) << (28 + oddity) : 0);
    }
    check("div.u64 dd, ad, bd", quotient);
    check("rem.s64 dd, ad, bd", rest);
}

MODEL(ones, (uint64_t)__builtin_popcountll(a))

static void one_lane_that_differs_gets_its_own_answer(void **state)
{
    for (unsigned i = 0; i < COUNT; i++)
        sources[i][0] = i % 32 == i / 32 % 32 ? UINT64_C(6) << i / 1024 * 32 : 0;
    check("popc.b64 d, ad", ones);
}

static void check_butterflies(const unsigned masks[5])
{
    char code[512] = "mov.b32 d, a";
    for (unsigned i = 0; i < 5; i++)
        snprintf(code + strlen(code), sizeof code - strlen(code),
                 "; shfl.sync.bfly.b32 %%r0, d, %u, 31, -1; add.f32 d, d, %%r0", masks[i]);
    evaluate(code, (const uint64_t(*)[3])sources, results, COUNT);
    for (unsigned first = 0; first < COUNT; first += 32) {
        float sums[6][32];
        for (unsigned lane = 0; lane < 32; lane++)
            sums[0][lane] = F(sources[first + lane][0]);
        for (unsigned i = 0; i < 5 * 32; i++)
            sums[i / 32 + 1][i % 32] = sums[i / 32][i % 32] + sums[i / 32][i % 32 ^ masks[i / 32]];
        for (unsigned lane = 0; lane < 32; lane++)
            assert_int_equal(results[first + lane], bits_of_float(sums[5][lane]));
    }
}

static void a_warp_sums_in_the_order_of_its_butterflies(void **state)
{
    draw_floats();
    for (unsigned i = 256; i < COUNT; i++)
        sources[i][0] = (random_bits() & 0x81ffffff) + 0x3f000000;
    check_butterflies((unsigned[]){16, 8, 4, 2, 1});
    check_butterflies((unsigned[]){1, 2, 4, 8, 16});
    check_butterflies((unsigned[]){16, 4, 8, 2, 1});
}

static void halves_are_repacked_only_if_they_were_one_word(void **state)
{
    CHECK({"mov.b32 {%h0, %h1}, a; mov.b32 d, {%h0, %h1}", 0x12345678, 0, 0, 0x12345678},
          {"mov.b32 {%h0, %h1}, a; mov.b32 d, {%h1, %h0}", 0x12345678, 0, 0, 0x56781234},
          {"mov.b32 {%h0, %h1}, a; mov.b32 {%h2, %h3}, b; mov.b32 d, {%h0, %h3}", 0x12345678,
           0xabcd0000, 0, 0xabcd5678});
}

static void a_register_that_is_written_twice_keeps_both_values(void **state)
{
    CHECK({"mov.b32 %r0, a; add.u32 %r1, %r0, 1; mov.b32 %r0, b; add.u32 a, a, c; mad.lo.u32 d, "
           "%r0, %r1, a",
           2, 10, 100, 132},
          {"mov.b32 %r0, a; add.u32 %r0, %r0, b; add.u32 d, %r0, %r0", 2, 10, 0, 24},
          {"mov.b32 %r0, a; @cp mov.b32 %r0, b; mov.b32 d, %r0", 2, 10, 0, 2});
}

static void plain_decimals_are_told_from_other_numbers(void **state)
{
    CHECK({"mov.u32 d, 90", 0, 0, 0, 90}, {"mov.u32 d, 017", 0, 0, 0, 15},
          {"mov.u32 d, 17U", 0, 0, 0, 17}, {"mov.f32 d, 1e1", 0, 0, 0, 0x41200000},
          {"mov.u64 dd, 9999999999999999999", 0, 0, 0, UINT64_C(9999999999999999999)});
    assert_fails(run_body(1, "mov.u64 %%rd0, 18446744073709551616;"), PTX_INVALID, "a number");
}

static void halves_are_not_read_early_across_a_store(void **state)
{
    device.in[0] = 0x11112222;
    assert_ok(run_body(1, "ld.u16 %%h0, [in]; st.u16 [in+2], 0x3333; ld.u16 %%h1, [in+2];"
                          "mov.b32 %%r0, {%%h0, %%h1}; st.u32 [out], %%r0;"));
    assert_int_equal(device.out[0], 0x33332222);
}

static enum ptx_status read_columns(unsigned start)
{
    return run_body(32,
                    ".shared .u32 s[32]; mov.u32 %%r0, s; mad.lo.u32 %%r1, thread, 4, %%r0;"
                    "st.shared.u32 [%%r1], thread; bar.sync 0; and.b32 %%r1, thread, 3;"
                    "mad.lo.u32 %%r1, %%r1, 20, %%r0; ld.shared.u32 %%r2, [%%r1+%u];"
                    "st.u32 [mine], %%r2;",
                    start);
}

static void quads_that_read_the_same_shared_words_are_checked(void **state)
{
    assert_ok(read_columns(64));
    for (unsigned lane = 0; lane < 32; lane++)
        assert_int_equal(device.out[lane], 16 + lane % 4 * 5);
    assert_fails(read_columns(68), PTX_ILLEGAL_ADDRESS, "thread (3,0,0)");
    assert_fails(read_columns(2), PTX_MISALIGNED_ADDRESS, "thread (0,0,0)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conversions_join_the_products_that_use_them),
        cmocka_unit_test(joined_operations_keep_their_own_rounding),
        cmocka_unit_test(roundings_and_functions_of_f32_match_libm),
        cmocka_unit_test(chained_dot_products_add_up),
        cmocka_unit_test(shifts_masks_and_unions_join),
        cmocka_unit_test(division_is_exact_beside_every_multiple),
        cmocka_unit_test(one_lane_that_differs_gets_its_own_answer),
        cmocka_unit_test(a_warp_sums_in_the_order_of_its_butterflies),
        cmocka_unit_test(halves_are_repacked_only_if_they_were_one_word),
        cmocka_unit_test(a_register_that_is_written_twice_keeps_both_values),
        cmocka_unit_test(plain_decimals_are_told_from_other_numbers),
        cmocka_unit_test(halves_are_not_read_early_across_a_store),
        cmocka_unit_test(quads_that_read_the_same_shared_words_are_checked),
    };
    return run_in_every_mode(tests, COUNT_OF(tests));
}
