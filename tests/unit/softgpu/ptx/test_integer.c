/* Integer and bit instructions, against values worked out from the PTX ISA and against C. */
#include "harness.h"

#define ONES UINT64_MAX
#define TOP (UINT64_C(1) << 63)

static void sums_wrap_saturate_and_carry(void **state)
{
    CHECK(
        {"add.s16 dh, ah, bh", 0xffff, 2, 0, 1}, {"sub.s16 dh, ah, bh", 1, 2, 0, 0xffff},
        {"add.s64 dd, ad, bd", 0xffffffff, 1, 0, 0x100000000},
        {"add.sat.s32 d, a, b", 0x7fffffff, 1, 0, 0x7fffffff},
        {"sub.sat.s32 d, a, b", 0x80000000, 1, 0, 0x80000000},
        {"add.s16x2 d, a, b", 0x1ffff, 0x10002, 0, 0x20001},
        {"add.cc.u32 d, a, b; addc.u32 d, c, 0", 0xffffffff, 1, 5, 6},
        {"add.cc.u32 d, a, 1; addc.cc.u32 d, b, 0; addc.u32 d, c, 0", 0xffffffff, 0xffffffff, 5, 6},
        {"add.cc.s64 dd, ad, bd; addc.s64 dd, cd, 0", TOP, TOP, 5, 6},
        {"sub.cc.u32 d, a, b; subc.u32 d, c, 0", 1, 2, 5, 4},
        {"sub.cc.u64 dd, ad, 1; subc.cc.u64 dd, bd, 0; subc.u64 dd, cd, 0", 0, 0, 5, 4},
        {"mad.lo.cc.u32 d, a, b, c; madc.hi.u32 d, a, b, 0", 0xffffffff, 2, 2, 2},
        {"neg.s16 dh, ah", 1, 0, 0, 0xffff}, {"abs.s32 d, a", 0x80000000, 0, 0, 0x80000000},
        {"abs.s64 dd, ad", ONES - 4, 0, 0, 5}, {"sad.s32 d, a, b, c", 0xfffffffe, 3, 10, 15},
        {"vabsdiff4.u32.u32.u32 d, a, b, c", 0x01ff0005, 0x03000002, 9, 0x02ff0003},
        {"vabsdiff4.s32.s32.s32.add d, a, b, c", 0x01ff0005, 0x03000002, 9, 15},
        {"max.s16 dh, ah, bh", 0x8000, 1, 0, 1},
        {"min.s16x2 d, a, b", 0x80000005, 0x10003, 0, 0x80000003},
        {"min.relu.s32 d, a, b", 0xffffffff, 3, 0, 0});
}

static void products_keep_the_part_asked_for(void **state)
{
    CHECK({"mul.wide.s16 d, ah, bh", 0x8000, 3, 0, 0xfffe8000},
          {"mul.wide.u16 d, ah, bh", 0xffff, 0xffff, 0, 0xfffe0001},
          {"mul.hi.s16 dh, ah, bh", 0x8000, 3, 0, 0xfffe},
          {"mul.wide.u32 dd, a, -1431655765", 3, 0, 0, 0x200000001},
          {"mad.wide.s32 dd, a, b, cd", 0xffffffff, 2, 0x100000000, 0xfffffffe},
          {"mad.hi.sat.s32 d, a, b, c", 0x7fffffff, 0x7fffffff, 0x7fffffff, 0x7fffffff},
          {"mul24.lo.s32 d, a, b", 0x11ffffff, 2, 0, 0xfffffffe},
          {"mad24.hi.u32 d, a, b, c", 0x800000, 0x800000, 1, 0x40000001},
          {"dp4a.s32.s32 d, a, b, c", 0x80808080, 0x80808080, 1, 65537},
          {"dp4a.u32.s32 d, a, b, c", 0xff000002, 0xff000003, 0, 0xffffff07},
          {"dp4a.u32.u32 d, a, b, c", 0xffffffff, 0xffffffff, 0, 260100},
          {"dp2a.hi.s32.s32 d, a, b, c", 0xffff0100, 0x02030000, 1, 767});
}

static void division_never_traps(void **state)
{
    CHECK({"div.s32 d, a, b", 0x80000000, 0xffffffff, 0, 0x80000000},
          {"rem.s32 d, a, b", 0x80000000, 0xffffffff, 0, 0},
          {"div.s64 dd, ad, bd", TOP, ONES, 0, TOP}, {"rem.s64 dd, ad, bd", TOP, ONES, 0, 0},
          {"div.u32 d, a, b", 7, 0, 0, 0xffffffff},
          {"div.s32 d, a, b", 0xfffffff9, 0, 0, 0xffffffff}, {"div.s64 dd, ad, bd", 7, 0, 0, ONES},
          {"rem.u32 d, a, b", 7, 0, 0, 7}, {"div.s16 dh, ah, bh", 0xfff9, 2, 0, 0xfffd},
          {"rem.s32 d, a, b", 0xfffffff9, 2, 0, 0xffffffff});
}

static void shifts_past_the_width_clamp(void **state)
{
    CHECK({"shl.b32 d, a, b", 1, 32, 0, 0}, {"shl.b16 dh, ah, b", 0x8001, 1, 0, 2},
          {"shr.u32 d, a, b", 0x80000000, 0x100, 0, 0},
          {"shr.s32 d, a, b", 0x80000000, 0xffffffff, 0, 0xffffffff},
          {"shr.s16 dh, ah, b", 0x8000, 4, 0, 0xf800},
          {"shl.b64 dd, ad, b", ONES, 0xffffffff, 0, 0},
          {"shr.u64 dd, ad, b", ONES, 0xffffffe1, 0, 0},
          {"shr.s64 dd, ad, b", TOP, 0xffffffff, 0, ONES},
          {"shf.l.wrap.b32 d, a, b, c", 0x80000000, 1, 33, 3},
          {"shf.l.clamp.b32 d, a, b, c", 5, 1, 33, 5},
          {"shf.r.clamp.b32 d, a, b, c", 0x10, 1, 4, 0x10000001});
}

static void bit_fields_follow_the_isa(void **state)
{
    CHECK(
        {"bfe.u32 d, a, b, c", 0xabcd, 4, 8, 0xbc},
        {"bfe.s32 d, a, b, c", 0xabcd, 4, 8, 0xffffffbc},
        {"bfe.s32 d, a, b, c", 0x80000000, 40, 3, 0xffffffff},
        {"bfe.s32 d, a, b, c", 0xffffffff, 4, 0, 0}, {"bfe.u64 dd, ad, b, c", TOP, 60, 20, 8},
        {"bfi.b32 d, a, b, c, 8", 0x1ab, 0xffff0000, 12, 0xfffab000},
        {"bfi.b32 d, a, b, c, 8", 0xab, 5, 32, 5},
        {"bfi.b64 dd, ad, bd, 32, 32", 7, ONES, 0, 0x7ffffffff},
        {"bmsk.clamp.b32 d, a, b", 28, 40, 0, 0xf0000000}, {"bmsk.wrap.b32 d, a, b", 33, 34, 0, 6},
        {"szext.clamp.s32 d, a, b", 0x1f, 4, 0, 0xffffffff}, {"popc.b64 d, ad", ONES, 0, 0, 64},
        {"clz.b32 d, a", 0, 0, 0, 32}, {"clz.b64 d, ad", 0x100000000, 0, 0, 31},
        {"brev.b32 d, a", 6, 0, 0, 0x60000000}, {"bfind.s32 d, a", 0xfffffff0, 0, 0, 3},
        {"bfind.u32 d, a", 0, 0, 0, 0xffffffff}, {"bfind.shiftamt.u64 d, ad", 2, 0, 0, 62},
        {"fns.b32 d, a, b, c", 0xaaaaaaaa, 3, 2, 5},
        {"fns.b32 d, a, b, c", 0xaaaaaaaa, 2, 0xffffffff, 1},
        {"lop3.b32 d, a, b, c, 0x1e", 0xf0, 0xcc, 0xaa, 0x1e}, {"not.b16 dh, ah", 1, 0, 0, 0xfffe},
        {"cnot.b64 dd, ad", TOP, 0, 0, 0},
        {"prmt.b32 d, a, b, c", 0x33221180, 0x77665544, 0xffff7089, 0x7780ff00},
        {"prmt.b32.f4e d, a, b, c", 0x33221100, 0x77665544, 1, 0x44332211},
        {"prmt.b32.b4e d, a, b, c", 0x33221100, 0x77665544, 1, 0x66770011},
        {"mov.b64 dd, {ah, bh, ch, ah}", 1, 2, 3, 0x1000300020001},
        {"mov.b32 {_, dh}, a", 0x12345678, 0, 0, 0x1234},
        {"mov.b64 dd, ad; mov.b64 {a, b}, dd; mov.b64 dd, {b, a}", 0x100000002, 0, 0, 0x200000001});
}

static void integer_conversions_extend_cut_and_saturate(void **state)
{
    CHECK({"cvt.s32.s8 d, ah", 0x180, 0, 0, 0xffffff80}, {"cvt.s16.s8 dh, ah", 0x80, 0, 0, 0xff80},
          {"cvt.u32.u8 d, a", 0x1ff, 0, 0, 0xff}, {"cvt.u64.s32 dd, a", 0xffffffff, 0, 0, ONES},
          {"cvt.s64.s32 dd, ad", 0x180000000, 0, 0, 0xffffffff80000000},
          {"cvt.s8.s32 d, a", 0x180, 0, 0, 0xffffff80},
          {"cvt.sat.u8.s32 d, a", 0xffffffff, 0, 0, 0}, {"cvt.sat.s8.s32 d, a", 300, 0, 0, 127},
          {"cvt.sat.s64.u64 dd, ad", ONES, 0, 0, TOP - 1});
}

static void comparisons_combine_with_predicates(void **state)
{
    CHECK({"setp.lt.s16 dp, ah, bh", 0x8000, 1, 0, 1},
          {"setp.hs.u32 dp, a, b", 0x80000000, 1, 0, 1},
          {"setp.eq.and.s32 dp, a, b, !cp", 1, 1, 0, 1},
          {"setp.eq.or.s32 %p0|dp, a, b, cp", 1, 1, 0, 0},
          {"setp.ne.xor.b64 dp, ad, bd, cp", TOP, 0, 1, 0},
          {"set.gt.u32.s32 d, a, b", 2, 1, 0, 0xffffffff},
          {"set.gt.f32.s32 d, a, b", 2, 1, 0, 0x3f800000},
          {"selp.b64 dd, ad, bd, cp", 1, TOP, 0, TOP},
          {"slct.u32.s32 d, a, b, c", 1, 2, 0xffffffff, 2},
          {"not.pred dp, cp; xor.pred dp, dp, cp", 0, 0, 1, 1},
          {"@!cp mov.b32 d, 5; @cp mov.b32 d, 6", 0, 0, 0, 5});
}

/* Each is the code, and its value in C. */
#define FORMULAS(X)                                                                      \
    X(add, "add.s64 dd, ad, bd", a + b)                                                  \
    X(sub, "sub.s64 dd, ad, bd", a - b)                                                  \
    X(mul, "mad.lo.s64 dd, ad, bd, cd", (a * b) + c)                                     \
    X(mul_small, "mul.lo.s64 dd, ad, 36", a * 36)                                        \
    X(mad, "mad.lo.s32 d, a, b, c", (uint32_t)(a * b + c))                               \
    X(wide, "mul.wide.s32 dd, a, b", (int64_t)(int32_t)a *(int32_t)b)                    \
    X(high, "mul.hi.u32 d, a, b", (a & UINT32_MAX) * (b & UINT32_MAX) >> 32)             \
    X(high64, "mul.hi.s64 dd, ad, bd", (__int128)(int64_t)a *(int64_t)b >> 64)           \
    X(div, "div.u64 dd, ad, bd", b ? a / b : ONES)                                       \
    X(div32, "div.u32 d, a, b", (uint32_t)b ? (uint32_t)a / (uint32_t)b : UINT32_MAX)    \
    X(rem32, "rem.s32 d, a, b",                                                          \
      (uint32_t)((int32_t)b ? (int64_t)(int32_t)a % (int32_t)b : (int32_t)a))            \
    X(shl, "and.b32 b, b, 127; shl.b64 dd, ad, b", b & 64 ? 0 : a << (b & 63))           \
    X(shr, "and.b32 b, b, 127; shr.u64 dd, ad, b", b & 64 ? 0 : a >> (b & 63))           \
    X(sar, "and.b32 b, b, 127; shr.s64 dd, ad, b", (int64_t)a >> (b & 64 ? 63 : b & 63)) \
    X(min, "min.s64 dd, ad, bd", (int64_t)a < (int64_t)b ? a : b)                        \
    X(max, "max.u32 d, a, b", (uint32_t)((uint32_t)a > (uint32_t)b ? a : b))             \
    X(le, "setp.le.u64 dp, ad, bd", a <= b)                                              \
    X(ge, "setp.ge.s32 dp, a, b", (int32_t)a >= (int32_t)b)

#define X(name, code, value)                                           \
    static uint64_t formula_##name(uint64_t a, uint64_t b, uint64_t c) \
    {                                                                  \
        return value;                                                  \
    }
FORMULAS(X)
#undef X

static void random_operands_agree_with_c(void **state)
{
    static const struct {
        const char *code;
        uint64_t (*value)(uint64_t, uint64_t, uint64_t);
    } formulas[] = {
#define X(name, code, value) {code, formula_##name},
        FORMULAS(X)
#undef X
    };
    static uint64_t sources[2000][3], results[2000];
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        for (unsigned j = 0; j < 3; j++)
            sources[i][j] = (uint64_t)((int64_t)random_bits() >> random_bits() % 64);
    for (size_t f = 0; f < COUNT_OF(formulas); f++) {
        evaluate(formulas[f].code, sources, results, COUNT_OF(sources));
        for (size_t i = 0; i < COUNT_OF(sources); i++)
            if (results[i] != formulas[f].value(sources[i][0], sources[i][1], sources[i][2]))
                fail_msg("%s differs for %lx, %lx", formulas[f].code, sources[i][0], sources[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_wrap_saturate_and_carry),
        cmocka_unit_test(products_keep_the_part_asked_for),
        cmocka_unit_test(division_never_traps),
        cmocka_unit_test(shifts_past_the_width_clamp),
        cmocka_unit_test(bit_fields_follow_the_isa),
        cmocka_unit_test(integer_conversions_extend_cut_and_saturate),
        cmocka_unit_test(comparisons_combine_with_predicates),
        cmocka_unit_test(random_operands_agree_with_c),
    };
    return run_in_every_mode(tests, COUNT_OF(tests));
}
