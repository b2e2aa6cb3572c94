/* Shuffles, votes and matrix instructions, against the layouts that the PTX ISA draws. */
#include <string.h>

#include "harness.h"

#define CHECK_LANES(threads, code, expected)                            \
    do {                                                                \
        assert_ok(run_body(threads, "%s; st.u32 [mine], %%r0;", code)); \
        for (uint32_t i = 0; i < (threads); i++)                        \
            assert_int_equal(device.out[i], (uint32_t)(expected));      \
    } while (0)

static void shuffles_stay_within_their_segments(void **state)
{
    CHECK_LANES(64, "shfl.sync.bfly.b32 %r0, thread, 21, 31, -1", i ^ 21);
    CHECK_LANES(32, "shfl.sync.bfly.b32 %r0, thread, 3, 0x181f, -1", i ^ 3);
    CHECK_LANES(32, "shfl.sync.bfly.b32 %r0, thread, 8, 0x181f, -1", i & ~8U);
    CHECK_LANES(32, "shfl.sync.up.b32 %r0, thread, 3, 0x1800, -1", i % 8 >= 3 ? i - 3 : i);
    CHECK_LANES(32, "shfl.sync.down.b32 %r0, thread, 5, 0x101f, -1", i % 16 < 11 ? i + 5 : i);
    CHECK_LANES(32, "shfl.sync.idx.b32 %r0, thread, 10, 0x181f, -1", i / 8 * 8 + 2);
    CHECK_LANES(32, "sub.u32 %r0, 31, thread; shfl.sync.idx.b32 %r0, %r0, %r0, 31, -1", i);
    CHECK_LANES(32, "shfl.sync.up.b32 %r1|%p0, thread, 4, 0, -1; selp.u32 %r0, 1, 0, %p0", i >= 4);
}

static void butterflies_sum_each_segment(void **state)
{
    CHECK_LANES(
        32,
        "cvt.rn.f32.u32 %r0, thread; shfl.sync.bfly.b32 %r1, %r0, 16, 31, -1; add.f32 %r2, %r0, "
        "%r1;"
        "shfl.sync.bfly.b32 %r1, %r2, 1, 31, -1; add.f32 %r0, %r1, %r2; cvt.rzi.u32.f32 %r0, %r0",
        4 * (i & 14) + 34);
}

static void a_shuffle_waits_for_lanes_that_are_further_down(void **state)
{
    CHECK_LANES(32,
                "mov.u32 %r1, 1; setp.ge.u32 %p0, thread, 16; @%p0 bra cold;"
                "back: shfl.sync.bfly.b32 %r0, %r1, 16, 31, -1; bra done;"
                "cold: mov.u32 %r1, 2; bra back; done:",
                i < 16 ? 2 : 1);
}

static void syncwarp_joins_the_sides_of_a_branch(void **state)
{
    CHECK_LANES(32,
                "setp.eq.u32 %p0, thread, 7; @%p0 bra other; bar.warp.sync -1; ld.u32 %r0, "
                "[out+512]; bra done;"
                "other: st.u32 [out+512], 9; bar.warp.sync -1; mov.u32 %r0, 9; done:",
                9);
}

#define ON_BOTH_SIDES(low, high)                                                  \
    "mov.u32 %r1, thread; add.u32 %r2, thread, 100; setp.ge.u32 %p0, thread, 16;" \
    "setp.eq.u32 %p1, thread, 20; @%p0 bra high;" low "; bra done; high:" high "; done:"

static void lanes_exchange_values_across_the_sides_of_a_branch(void **state)
{
    CHECK_LANES(32,
                ON_BOTH_SIDES("shfl.sync.idx.b32 %r0, %r1, 31, 31, -1",
                              "shfl.sync.idx.b32 %r0, %r2, 3, 31, -1"),
                i < 16 ? 131 : 3);
    CHECK_LANES(32,
                ON_BOTH_SIDES("shfl.sync.bfly.b32 %r0, %r1, 16, 31, -1;"
                              "shfl.sync.bfly.b32 %r0, %r0, 17, 31, -1",
                              "shfl.sync.bfly.b32 %r0, %r2, 16, 31, -1;"
                              "shfl.sync.bfly.b32 %r0, %r0, 17, 31, -1"),
                (i ^ 1) + (i < 16 ? 0 : 100));
    CHECK_LANES(32,
                ON_BOTH_SIDES("vote.sync.ballot.b32 %r0, !%p0, -1; activemask.b32 %r1;"
                              "sub.u32 %r0, %r0, %r1",
                              "vote.sync.ballot.b32 %r0, %p1, -1"),
                i < 16 ? 1U << 20 : 0x10ffff);
    CHECK_LANES(32,
                ON_BOTH_SIDES("vote.sync.all.pred %p1, !%p0, -1; selp.u32 %r0, 1, 2, %p1",
                              "vote.sync.all.pred %p1, !%p1, -1; selp.u32 %r0, 1, 2, %p1"),
                2);
    CHECK_LANES(32, ON_BOTH_SIDES("redux.sync.add.u32 %r0, 1, -1", "redux.sync.add.u32 %r0, 3, -1"),
                64);
    CHECK_LANES(32,
                ON_BOTH_SIDES("add.u32 %r1, %r1, 116; match.any.sync.b32 %r0, %r1, -1",
                              "match.any.sync.b32 %r0, %r2, -1"),
                0x10001U << i % 16);
    CHECK_LANES(32, ON_BOTH_SIDES("elect.sync %r0|%p1, -1", "elect.sync %r0|%p1, -1"), 0);
}

static void a_meeting_leaves_nothing_behind_for_later_exchanges(void **state)
{
    CHECK_LANES(
        32,
        ON_BOTH_SIDES(
            "shfl.sync.idx.b32 %r0, %r1, 31, 31, -1",
            "shfl.sync.idx.b32 %r0, %r2, 3, 31, -1") "shfl.sync.bfly.b32 %r0, %r0, 16, 31, -1",
        i < 16 ? 3 : 131);
}

static void votes_count_only_members_that_exist(void **state)
{
    CHECK_LANES(40, "setp.ne.u32 %p0, thread, 1; vote.sync.ballot.b32 %r0, %p0, -1",
                i < 32 ? ~2U : 0xff);
    CHECK_LANES(
        40, "setp.ne.u32 %p0, thread, 1; vote.sync.all.pred %p1, %p0, -1; selp.u32 %r0, 1, 0, %p1",
        i >= 32);
    CHECK_LANES(
        40, "setp.ne.u32 %p0, thread, 1; vote.sync.any.pred %p1, !%p0, -1; selp.u32 %r0, 1, 0, %p1",
        i < 32);
    CHECK_LANES(
        96, "setp.lt.u32 %p0, thread, 40; vote.sync.uni.pred %p1, %p0, -1; selp.u32 %r0, 1, 0, %p1",
        i / 32 != 1);
    CHECK_LANES(32, "and.b32 %r1, thread, 3; match.any.sync.b32 %r0, %r1, -1",
                0x11111111U << i % 4);
    CHECK_LANES(64, "min.u32 %r1, thread, 32; match.all.sync.b32 %r0|%p0, %r1, -1",
                i < 32 ? 0 : UINT32_MAX);
    CHECK_LANES(32, "elect.sync _|%p0, -1; selp.u32 %r0, 1, 0, %p0", i == 0);
    CHECK_LANES(32, "mov.u32 %r0, %lanemask_le", (UINT64_C(2) << i) - 1);
    CHECK_LANES(32, "mov.u32 %r0, %lanemask_ge", UINT32_MAX << i);
}

static void reductions_respect_sign_and_membership(void **state)
{
    CHECK_LANES(32, "sub.u32 %r1, thread, 5; redux.sync.min.s32 %r0, %r1, -1", -5);
    CHECK_LANES(32, "sub.u32 %r1, thread, 5; redux.sync.min.u32 %r0, %r1, -1", 0);
    CHECK_LANES(32,
                "setp.lt.u32 %p0, thread, 4; selp.b32 %r1, 15, ~15, %p0; redux.sync.add.s32 %r0, "
                "thread, %r1",
                i < 4 ? 6 : 490);
}

static void matrices_load_store_and_transpose(void **state)
{
    uint16_t in[4][8][8], out[4][8][8];
    for (unsigned i = 0; i < 256; i++)
        in[i / 64][i / 8 % 8][i % 8] = (uint16_t)random_bits();
    memcpy(device.in, in, sizeof in);
    static const char *const endings[] = {
        ("ldmatrix.sync.aligned.m8n8.x4.b16 {%r0, %r1, %r2, %r3}, [%rd0];"),
        ("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%r0, %r1, %r2, %r3}, [%r4];"),
        ("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r0, %r1}, [%r4];"
         "movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r0;"),
        ("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r4], {%r5}; ld.shared.u32 %r0, [%r6];"),
    };
    for (unsigned form = 0; form < COUNT_OF(endings); form++) {
        assert_ok(run_body(32,
                           ".shared .align 16 .b8 s[1024]; mad.lo.u32 %%r4, thread, 32, s; "
                           "mad.wide.u32 %%rd0, thread, 16, in;"
                           "cp.async.cg.shared.global [%%r4], [%%rd0], 16; cp.async.wait_all; "
                           "cvt.u64.u32 %%rd0, %%r4; cvta.shared.u64 %%rd0, %%rd0;"
                           "mad.wide.u32 %%rd1, thread, 4, in; ld.u32 %%r5, [%%rd1]; and.b32 %%r6, "
                           "thread, 28; add.u32 %%r6, %%r6, thread; shl.b32 %%r6, %%r6, 2;"
                           "%s st.u32 [mine], %%r0; st.u32 [mine+128], %%r1; st.u32 [mine+256], "
                           "%%r2; st.u32 [mine+384], %%r3;",
                           endings[form]));
        memcpy(out, device.out, sizeof out);
        for (unsigned i = 0; i < (form < 2 ? 256U : 64U); i++) {
            unsigned m = i / 64, row = i / 8 % 8, column = i % 8;
            assert_int_equal(out[m][row][column],
                             form == 1 || form == 2 ? in[m][column][row] : in[m][row][column]);
        }
    }
}

enum format {
    F16,
    BF16,
    TF32,
    F32,
    E4M3,
    E5M2,
    S8,
    U8,
    S32
};

static const unsigned format_bytes[] = {2, 2, 4, 4, 1, 1, 1, 1, 4};

static uint32_t encode(enum format format, int value)
{
    if (format == F16)
        return nearest_half(value);
    uint32_t half = format == E4M3 || format == E5M2 ? nearest_half(value) : 0;
    if (format == E5M2)
        return half >> 8;
    if (format == E4M3) /* its exponent's bias is 8 less */
        return value ? (half >> 8 & 0x80) | (((half & 0x7fff) >> 7) - (8 << 3)) : 0;
    return format >= S8 ? (uint32_t)value
                        : bits_of_float((float)value) >> (format == BF16 ? 16 : 0);
}

/* Fragments lie in rows of 32 words. An element is at a word and a place within the word. */
static uint8_t *element(uint32_t *rows, unsigned row, unsigned lane, unsigned place,
                        enum format format)
{
    return (uint8_t *)(rows + 32 * row + lane) + place * format_bytes[format];
}

static int put_random(uint8_t *to, enum format format)
{
    int value = format == U8   ? (uint8_t)random_bits()
                : format >= S8 ? (int)(random_bits() % 256) - 128
                               : (int)(random_bits() % 17) - 8;
    uint32_t bits = encode(format, value);
    memcpy(to, &bits, format_bytes[format]);
    return value;
}

static uint8_t *accumulator(uint32_t *rows, unsigned m, unsigned n, enum format format)
{
    unsigned lane = m % 8 * 4 + n / 2;
    return format == F16 ? element(rows, m / 8, lane, n % 2, F16)
                         : element(rows, m / 8 * 2 + n % 2, lane, 0, format);
}

struct product {
    const char *code;
    unsigned rows, depth;
    enum format a, b, sum;
};

static void check_product(const struct product *p)
{
    int a[16][32] = {0}, b[32][8] = {0}, sums[16][8] = {0};
    unsigned per_word = 4 / format_bytes[p->a];
    for (unsigned k = 0; k < p->depth; k++) {
        unsigned word = k / per_word / 4, t = k / per_word % 4, place = k % per_word;
        for (unsigned m = 0; m < p->rows; m++)
            a[m][k] =
                put_random(element(device.in, 2 * word + m / 8, m % 8 * 4 + t, place, p->a), p->a);
        for (unsigned n = 0; n < 8; n++)
            b[k][n] = put_random(element(device.in, 4 + word, n * 4 + t, place, p->b), p->b);
    }
    for (unsigned i = 0; i < 8 * p->rows; i++)
        sums[i / 8][i % 8] =
            put_random(accumulator(device.in + 6 * 32, i / 8, i % 8, p->sum), p->sum);
    assert_ok(run_body(32,
                       ".reg .b32 a<4>, b<2>, c<4>; mad.wide.u32 in, thread, 4, in;"
                       "ld.u32 a0, [in]; ld.u32 a1, [in+128]; ld.u32 a2, [in+256]; ld.u32 a3, "
                       "[in+384]; ld.u32 b0, [in+512];"
                       "ld.u32 b1, [in+640]; ld.u32 c0, [in+768]; ld.u32 c1, [in+896]; ld.u32 c2, "
                       "[in+1024]; ld.u32 c3, [in+1152];"
                       "mma.sync.aligned.row.col.%s; st.u32 [mine], c0; st.u32 [mine+128], c1; "
                       "st.u32 [mine+256], c2; st.u32 [mine+384], c3;",
                       p->code));
    for (unsigned i = 0; i < 8 * p->rows; i++) {
        unsigned m = i / 8, n = i % 8;
        for (unsigned k = 0; k < p->depth; k++)
            sums[m][n] += a[m][k] * b[k][n];
        uint32_t expected = encode(p->sum, sums[m][n]);
        assert_memory_equal(accumulator(device.out, m, n, p->sum), &expected, format_bytes[p->sum]);
    }
}

#define DEEP " {c0,c1,c2,c3}, {a0,a1,a2,a3}, {b0,b1}, {c0,c1,c2,c3}"
#define SHALLOW " {c0,c1,c2,c3}, {a0,a1}, {b0}, {c0,c1,c2,c3}"

static void mma_multiplies_every_shape(void **state)
{
    static const struct product products[] = {
        {"m16n8k16.f32.f16.f16.f32" DEEP, 16, 16, F16, F16, F32},
        {"m16n8k8.f32.f16.f16.f32" SHALLOW, 16, 8, F16, F16, F32},
        {"m16n8k16.f16.f16.f16.f16 {c0,c1}, {a0,a1,a2,a3}, {b0,b1}, {c0,c1}", 16, 16, F16, F16,
         F16},
        {"m16n8k16.f32.bf16.bf16.f32" DEEP, 16, 16, BF16, BF16, F32},
        {"m16n8k8.f32.tf32.tf32.f32" DEEP, 16, 8, TF32, TF32, F32},
        {"m16n8k4.f32.tf32.tf32.f32" SHALLOW, 16, 4, TF32, TF32, F32},
        {"m16n8k32.s32.s8.s8.s32" DEEP, 16, 32, S8, S8, S32},
        {"m16n8k16.s32.s8.s8.s32" SHALLOW, 16, 16, S8, S8, S32},
        {"m16n8k32.s32.u8.s8.s32" DEEP, 16, 32, U8, S8, S32},
        {"m16n8k32.satfinite.s32.s8.s8.s32" DEEP, 16, 32, S8, S8, S32},
        {"m16n8k32.f32.e4m3.e4m3.f32" DEEP, 16, 32, E4M3, E4M3, F32},
        {"m16n8k16.f32.e5m2.e4m3.f32" SHALLOW, 16, 16, E5M2, E4M3, F32},
        {"m8n8k16.s32.s8.u8.s32 {c0,c1}, {a0}, {b0}, {c0,c1}", 8, 16, S8, U8, S32},
    };
    for (size_t i = 0; i < COUNT_OF(products); i++)
        check_product(&products[i]);
}

static void mma_saturates_only_if_asked(void **state)
{
    assert_ok(run_body(32, ".reg .b32 a<4>, b<2>, c<4>; mov.b32 a0, 0x01010101; mov.b32 a1, -1;"
                           "mov.b32 b0, a0; mov.b32 c0, 0x7ffffff8; mov.b32 c1, 5; mov.b32 c2, "
                           "0x80000008; mov.b32 c3, 5;"
                           "mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%%r0,%%r1,%%r2,%%r3}, "
                           "{a0,a1}, {b0}, {c0,c1,c2,c3};"
                           "mma.sync.aligned.m16n8k16.row.col.satfinite.s32.s8.s8.s32" SHALLOW ";"
                           "st.v8.b32 [out], {%%r0,%%r1,%%r2,%%r3,c0,c1,c2,c3};"));
    const int32_t expected[] = {INT32_MIN + 8, 21, INT32_MAX - 7, -11,
                                INT32_MAX,     21, INT32_MIN,     -11};
    assert_memory_equal(device.out, expected, sizeof expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shuffles_stay_within_their_segments),
        cmocka_unit_test(butterflies_sum_each_segment),
        cmocka_unit_test(a_shuffle_waits_for_lanes_that_are_further_down),
        cmocka_unit_test(syncwarp_joins_the_sides_of_a_branch),
        cmocka_unit_test(lanes_exchange_values_across_the_sides_of_a_branch),
        cmocka_unit_test(a_meeting_leaves_nothing_behind_for_later_exchanges),
        cmocka_unit_test(votes_count_only_members_that_exist),
        cmocka_unit_test(reductions_respect_sign_and_membership),
        cmocka_unit_test(matrices_load_store_and_transpose),
        cmocka_unit_test(mma_multiplies_every_shape),
        cmocka_unit_test(mma_saturates_only_if_asked),
    };
    return run_in_every_mode(tests, COUNT_OF(tests));
}
