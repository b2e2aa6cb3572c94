/* Loads, stores and atomics in every state space, and the faults that guard them. */
#include <stdio.h>
#include <string.h>

#include "harness.h"

static const struct shape {
    unsigned bytes;
    const char *type, *registers;
} shapes[] = {
    {1, "u8", "%h0"},
    {2, "v2.u8", "{%h0, %h1}"},
    {4, "u32", "%r0"},
    {4, "v4.s8", "{%h0, %h1, %h2, %h3}"},
    {8, "u64", "%rd0"},
    {8, "v4.u16", "{%h0, %h1, %h2, %h3}"},
    {16, "v4.f32", "{%r0, %r1, %r2, %r3}"},
    {16, "v2.u64", "{%rd0, %rd1}"},
};

static void fill_input(void)
{
    for (unsigned i = 0; i < OUTPUT / 4; i++)
        device.in[i] = (uint32_t)random_bits();
}

/* Thread n carries element n * stride to place n, by way of the space. */
static void check_copy(const struct shape *shape, const char *space, unsigned stride,
                       unsigned threads)
{
    const char *type = shape->type, *registers = shape->registers;
    assert_ok(run_body(threads,
                       ".%s .align 16 .b8 stage[1024]; mov.u64 %%rd4, stage; mad.wide.u32 %%rd4, "
                       "thread, %u, %%rd4;"
                       "mad.wide.u32 %%rd5, thread, %u, in; ld.global.nc.%s %s, [%%rd5+32];"
                       "st.%s.%s [%%rd4], %s; mov.b32 %%r0, 0; mov.b16 %%h0, 0; mov.b64 %%rd0, 0;"
                       "cvta.%s.u64 %%rd4, %%rd4; ld.%s %s, [%%rd4];"
                       "mad.wide.u32 %%rd5, thread, %u, out; st.global.%s [%%rd5], %s;",
                       space, shape->bytes, stride * shape->bytes, type, registers, space, type,
                       registers, space, type, registers, shape->bytes, type, registers));
    const uint8_t *out = device.memory + OUTPUT;
    for (unsigned i = 0; i < threads; i++)
        assert_memory_equal(out + i * shape->bytes, device.memory + 32 + i * stride * shape->bytes,
                            shape->bytes);
    assert_int_equal(out[threads * shape->bytes], 0);
}

static void every_width_moves_through_every_space(void **state)
{
    fill_input();
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (unsigned stride = 0; stride < 4; stride++) {
            check_copy(&shapes[i], "shared", stride, 45);
            check_copy(&shapes[i], "local", stride, 45);
        }
    }
}

static void global_accesses_may_be_32_bytes_wide(void **state)
{
    static const struct shape widest[] = {
        {32, "v8.f32", "{%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7}"},
        {32, "v4.b64", "{%rd0, %rd1, %rd2, in}"},
    };
    for (size_t i = 0; i < COUNT_OF(widest); i++) {
        fill_input();
        const char *type = widest[i].type, *registers = widest[i].registers;
        assert_ok(run_body(45,
                           "mad.wide.u32 in, thread, 32, in; ld.global.nc.%s %s, [in+32];"
                           "mad.wide.u32 out, thread, 32, out; st.global.%s [out], %s;",
                           type, registers, type, registers));
        assert_memory_equal(device.out, device.in + 8, 45 * 32);
        assert_int_equal(device.out[45 * 8], 0);
        assert_fails(run_body(1, "ld.global.%s %s, [in+16];", type, registers),
                     PTX_MISALIGNED_ADDRESS, "read");
        assert_fails(run_body(1, "st.global.%s [out+16], %s;", type, registers),
                     PTX_MISALIGNED_ADDRESS, "write");
    }
}

static void a_cache_policy_changes_no_result(void **state)
{
    device.in[0] = 77;
    assert_ok(run_body(1,
                       "createpolicy.fractional.L2::evict_last.L2::evict_unchanged.b64 %%rd0, 0.5;"
                       "ld.global.L1::evict_last.L2::cache_hint.b32 {%%r0}, [in], %%rd0;"
                       "createpolicy.range.L2::evict_first.b64 %%rd0, [out], 4, 8;"
                       "st.global.L2::cache_hint.b32 [out], %%r0, %%rd0;"));
    assert_int_equal(device.out[0], 77);
}

static void narrow_loads_extend_by_their_sign(void **state)
{
    device.in[0] = 0x80818283;
    assert_ok(run_body(
        1,
        "ld.s8 %%r0, [in]; ld.s8 %%h0, [in+1]; ld.u16 %%r2, [in+2]; ld.s32 %%rd0, [in];"
        "cvt.u32.u16 %%r1, %%h0; st.v4.u32 [out], {%%r0, %%r1, %%r2, 0}; st.u64 [out+16], %%rd0;"));
    const uint32_t expected[] = {0xffffff83, 0xff82, 0x8081, 0, 0x80818283, 0xffffffff};
    assert_memory_equal(device.out, expected, sizeof expected);
}

static void one_load_may_cross_4_gib_and_mix_spaces(void **state)
{
    uint32_t *middle = device.in + DEVICE_BYTES / 8 - 16;
    for (unsigned i = 0; i < 32; i++)
        middle[i] = 100 + i;
    assert_ok(run_body(
        32,
        ".shared .u32 s; .local .u32 l; st.shared.u32 [s], 7; st.local.u32 [l], thread;"
        "mad.wide.u32 %%rd0, thread, 4, in; add.s64 %%rd0, %%rd0, %u; ld.u32 %%r1, [%%rd0];"
        "setp.eq.u32 %%p0, thread, 3; @%%p0 cvta.shared.u64 %%rd0, s;"
        "setp.eq.u32 %%p0, thread, 5; @%%p0 cvta.local.u64 %%rd0, l;"
        "ld.u32 %%r0, [%%rd0]; st.u32 [mine], %%r0; st.u32 [mine+128], %%r1;"
        "isspacep.global %%p0, %%rd0; isspacep.shared %%p1, %%rd0;"
        "@%%p0 st.u32 [mine+256], 1; @%%p1 st.u32 [mine+256], 2;",
        DEVICE_BYTES / 2 - 64));
    for (unsigned i = 0; i < 32; i++) {
        assert_int_equal(device.out[i], i == 3 ? 7 : i == 5 ? 5 : 100 + i);
        assert_int_equal(device.out[32 + i], 100 + i);
        assert_int_equal(device.out[64 + i], i == 3 ? 2 : i != 5);
    }
}

static void the_last_byte_is_reachable_and_the_next_is_not(void **state)
{

    for (size_t i = 0; i < 4 * COUNT_OF(shapes); i++) {
        const struct shape *shape = &shapes[i / 4];
        unsigned step = shape->bytes << (i & 1);
        for (unsigned past = 0; past < 2; past++) {
            unsigned offset = DEVICE_BYTES - 31 * step - (past ? 0 : shape->bytes);
            char access[100];
            if (i & 2)
                snprintf(access, sizeof access, "st.%s [%%rd4+%u], %s;", shape->type, offset,
                         shape->registers);
            else
                snprintf(access, sizeof access, "ld.%s %s, [%%rd4+%u];", shape->type,
                         shape->registers, offset);
            enum ptx_status status =
                run_body(32, "mad.wide.u32 %%rd4, thread, %u, in; %s", step, access);
            if (past)
                assert_fails(status, PTX_ILLEGAL_ADDRESS, "thread (31,0,0)");
            else
                assert_ok(status);
        }
    }
}

static void bad_accesses_fault_and_say_where(void **state)
{
    static const struct {
        const char *body;
        enum ptx_status status;
        const char *message;
    } cases[] = {
        {"ld.u32 %r0, [0];", PTX_ILLEGAL_ADDRESS,
         "4-byte read at address 0x0, in thread (0,0,0) of block (0,0,0), at PTX line 10 of k"},
        {"ld.u32 %r0, [in+-4];", PTX_ILLEGAL_ADDRESS, "read"},
        {"mad.wide.u32 in, thread, 0x80000000, in; ld.u8 %h0, [in];", PTX_ILLEGAL_ADDRESS,
         "thread (1,"},
        {"mov.b64 %rd0, {0, thread}; add.s64 mine, mine, %rd0; ld.u32 %r0, [mine];",
         PTX_ILLEGAL_ADDRESS, "thread (1,"},
        {"ld.u32 %r0, [mine+2];", PTX_MISALIGNED_ADDRESS, "misaligned"},
        {"st.u64 [mine], in;", PTX_MISALIGNED_ADDRESS, "thread (1,"},
        {"st.u32 [0x7e0200000000], 1;", PTX_ILLEGAL_ADDRESS, "write"},
        {"red.add.u32 [0x7e0200000000], 1;", PTX_ILLEGAL_ADDRESS, "write"},
        {"st.param.u32 [p0], 1;", PTX_ILLEGAL_ADDRESS, "write"},
        {"ld.param.u32 %r0, [extra+8];", PTX_ILLEGAL_ADDRESS, "read"},
        {"ld.shared.u8 %h0, [dynamic];", PTX_ILLEGAL_ADDRESS, "shared"},
        {".shared .b8 s[16]; st.shared.u8 [thread], 1;", PTX_ILLEGAL_ADDRESS, "thread (16,"},
        {".shared .b8 s[16]; ld.shared.u32 %r0, [s+-4];", PTX_ILLEGAL_ADDRESS, "shared"},
        {".local .b8 l[16]; st.local.u8 [thread], 1;", PTX_ILLEGAL_ADDRESS, "local address 0x10"},
        {"ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [dynamic];", PTX_ILLEGAL_ADDRESS,
         "shared"},
        {"cp.async.cg.shared.global [dynamic], [in], 16;", PTX_ILLEGAL_ADDRESS, "write"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(run_body(32, "%s", cases[i].body), cases[i].status, cases[i].message);
}

static void inactive_lanes_neither_fault_nor_write(void **state)
{
    assert_ok(run_body(32, "setp.eq.u32 %%p0, thread, 9; selp.b64 %%rd0, in, 1, %%p0;"
                           "@%%p0 ld.u32 %%r0, [%%rd0]; @%%p0 st.u32 [mine], 5;"));
    for (unsigned i = 0; i < 32; i++)
        assert_int_equal(device.out[i], i == 9 ? 5 : 0);
}

static void asynchronous_copies_fill_with_zeros(void **state)
{
    fill_input();
    for (unsigned limited = 0; limited < 2; limited++) {
        device.launch.dynamic_shared_bytes = 512;
        assert_ok(run_body(
            32,
            ".shared .b8 before[3]; mov.u32 %%r4, dynamic; mad.lo.u32 %%r4, thread, 16, %%r4;"
            "mad.wide.u32 %%rd0, thread, 16, in; min.u32 %%r5, thread, 16;"
            "cp.async.cg.shared.global.L2::128B [%%r4], [%%rd0], 16 %s;"
            "cp.async.commit_group; cp.async.wait_group 0; ld.shared.v4.u32 {%%r0, %%r1, %%r2, "
            "%%r3}, [%%r4];"
            "mad.wide.u32 %%rd0, thread, 16, out; st.v4.u32 [%%rd0], {%%r0, %%r1, %%r2, %%r3};",
            limited ? ", %r5" : ""));
        for (unsigned i = 0; i < 512; i++)
            assert_int_equal(device.memory[OUTPUT + i],
                             limited && i % 16 >= i / 16 ? 0 : device.memory[i]);
    }
}

static void an_mbarrier_waits_for_arrivals_and_bytes(void **state)
{
    fill_input();
    assert_ok(run_body(
        64, ".shared .u64 b; .shared .align 16 .b8 s[256]; setp.eq.u32 %%p0, thread, 63;"
            "@%%p0 mbarrier.init.shared.b64 [b], 64; bar.sync 0; @%%p0 bra fetch;"
            "mbarrier.arrive.shared.b64 %%rd0, [b];"
            "first: mbarrier.test_wait.shared.b64 %%p1, [b], %%rd0; @!%%p1 bra first; bra use;"
            "fetch: mbarrier.arrive.expect_tx.shared.b64 _, [b], 256;"
            "mbarrier.try_wait.parity.shared.b64 %%p1, [b], 0; @%%p1 trap;"
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [s], [in], 256, [b];"
            "use: mad.lo.u32 %%r0, thread, 4, s; atom.shared.xor.b32 %%r1, [%%r0], thread;"
            "mbarrier.arrive.shared.b64 _, [b]; setp.ne.u32 %%p0, thread, 0; @%%p0 exit;"
            "second: mbarrier.try_wait.parity.shared.b64 %%p1, [b], 1; @!%%p1 bra second;"
            "cp.async.bulk.global.shared::cta.bulk_group [out], [s], 256;"));
    for (unsigned i = 0; i < 64; i++)
        assert_int_equal(device.out[i], device.in[i] ^ i);
}

static void neighbouring_halves_need_only_their_own_alignment(void **state)
{
    static const char pair[] =
        "ld.u16 %h0, [%rd0]; ld.u16 %h1, [%rd0+2]; mov.b32 %r0, {%h0, %h1}; st.u32 [mine], %r0;";
    fill_input();
    static const unsigned starts[] = {2, DEVICE_BYTES / 2 - 32, DEVICE_BYTES - 31 * 6 - 4};
    for (size_t s = 0; s < COUNT_OF(starts); s++) {
        memcpy(device.memory + starts[s], device.memory + 1024, 31 * 6 + 4);
        assert_ok(run_body(32, "mad.wide.u32 %%rd0, thread, 6, in+%u; %s", starts[s], pair));
        for (unsigned i = 0; i < 32; i++)
            assert_memory_equal(&device.out[i], device.memory + starts[s] + 6 * i, 4);
    }
    assert_fails(run_body(32, "add.u64 %%rd0, in, 1; %s", pair), PTX_MISALIGNED_ADDRESS, "2-byte");
    assert_fails(run_body(32, "add.u64 %%rd0, in, %u; %s", DEVICE_BYTES - 2, pair),
                 PTX_ILLEGAL_ADDRESS, "2-byte");
}

static void a_reduction_may_overwrite_its_input(void **state)
{
    for (unsigned i = 0; i < 32; i++)
        device.in[i] = i;
    device.launch.grid[0] = 20;
    assert_ok(run_body(
        32, "mad.wide.u32 %%rd0, thread, 4, in; ld.global.nc.u32 %%r0, [%%rd0]; redux.sync.add.u32 "
            "%%r0, %%r0, -1;"
            "setp.ne.u32 %%p0, thread, 0; @%%p0 exit; mad.wide.u32 %%rd0, %%ctaid.x, 4, in;"
            "st.global.u32 [%%rd0], 1; st.global.u32 [%%rd0], %%r0;"));
    for (unsigned i = 0; i < 32; i++)
        assert_int_equal(device.in[i], i < 20 ? 496 : i);
}

static void a_thread_always_sees_its_own_stores(void **state)
{
    static const char *const bodies[] = {
        "again: ld.global.u32 %r2, [out]; add.u32 %r2, %r2, 1; st.global.u32 [out], %r2;",
        "again: add.u32 %r2, %r1, 1; st.global.u32 [out], %r2;",
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        assert_ok(run_body(1,
                           "ld.global.nc.u32 %%r0, [in]; mov.u32 %%r1, 0; %s add.u32 %%r1, %%r1, 1;"
                           "setp.lt.u32 %%p0, %%r1, 5000; @%%p0 bra again;",
                           bodies[i]));
        assert_int_equal(device.out[0], 5000);
    }
}

static void atomics_return_the_old_value_and_leave_the_new(void **state)
{
    static const struct {
        const char *code;
        uint64_t before, after;
    } cases[] = {
        {"add.u64 %rd0, [in], 1", 0xffffffff, 0x100000000},
        {"add.u32 %rd0, [in], 1", 0xffffffff, 0},
        {"min.s32 %rd0, [in], -1", 5, 0xffffffff},
        {"max.u64 %rd0, [in], -1", 5, UINT64_MAX},
        {"and.b32 %rd0, [in], 6", 5, 4},
        {"or.b64 %rd0, [in], 6", 5, 7},
        {"acq_rel.gpu.global.xor.b32 %rd0, [in], 6", 5, 3},
        {"inc.u32 %rd0, [in], 5", 5, 0},
        {"dec.u32 %rd0, [in], 9", 0, 9},
        {"exch.b64 %rd0, [in], 9", 5, 9},
        {"cas.b32 %rd0, [in], 5, 9", 5, 9},
        {"cas.b16 %rd0, [in], 4, 9", 5, 5},
        {"add.f32 %rd0, [in], 1.5", 0x3f000000, 0x40000000},
        {"add.f64 %rd0, [in], 1.5", 0x3fe0000000000000, 0x4000000000000000},
        {"add.noftz.f16x2 %rd0, [in], 0x3c000001", 0x3c000001, 0x40000002},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        memcpy(device.in, &cases[i].before, 8);
        assert_ok(run_body(1, "atom.%s; st.u64 [out], %%rd0;", cases[i].code));
        assert_memory_equal(device.out, &cases[i].before, 8);
        assert_memory_equal(device.in, &cases[i].after, 8);
    }
}

static void every_lane_takes_its_own_ticket(void **state)
{
    assert_ok(run_body(100, ".shared .u32 next; st.shared.u32 [next], 0; bar.sync 0;"
                            "atom.shared.add.u32 %%r0, [next], 1; mad.wide.u32 %%rd0, %%r0, 4, "
                            "out; red.add.u32 [%%rd0], 1;"));
    for (unsigned i = 0; i <= 100; i++)
        assert_int_equal(device.out[i], i < 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_width_moves_through_every_space),
        cmocka_unit_test(global_accesses_may_be_32_bytes_wide),
        cmocka_unit_test(a_cache_policy_changes_no_result),
        cmocka_unit_test(narrow_loads_extend_by_their_sign),
        cmocka_unit_test(one_load_may_cross_4_gib_and_mix_spaces),
        cmocka_unit_test(the_last_byte_is_reachable_and_the_next_is_not),
        cmocka_unit_test(bad_accesses_fault_and_say_where),
        cmocka_unit_test(inactive_lanes_neither_fault_nor_write),
        cmocka_unit_test(asynchronous_copies_fill_with_zeros),
        cmocka_unit_test(an_mbarrier_waits_for_arrivals_and_bytes),
        cmocka_unit_test(neighbouring_halves_need_only_their_own_alignment),
        cmocka_unit_test(a_reduction_may_overwrite_its_input),
        cmocka_unit_test(a_thread_always_sees_its_own_stores),
        cmocka_unit_test(atomics_return_the_old_value_and_leave_the_new),
        cmocka_unit_test(every_lane_takes_its_own_ticket),
    };
    return run_in_every_mode(tests, COUNT_OF(tests));
}
