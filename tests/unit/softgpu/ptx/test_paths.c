/* Launches of many blocks, whose warps run on paths: direct accesses, guards and departures. */
#include <stdio.h>
#include <string.h>

#include "harness.h"

enum {
    BLOCKS = 13,
    THREADS = 40,
    SOURCE = DEVICE_BYTES / 2 - 2048, /* so that the blocks' addresses cross a multiple of 4 GiB */
};

/* %r0 is the block's index, and "mine" is out[the thread's index in the grid]. */
#define IN_GRID                                                                             \
    "mov.u32 %%r0, %%ctaid.x; mov.u32 %%r1, %%ntid.x; mad.lo.u32 %%r1, %%r0, %%r1, thread;" \
    "mad.wide.u32 mine, %%r1, 4, out;"

static void launch_blocks(bool backwards)
{
    device.launch.grid[0] = BLOCKS;
    device.backwards = backwards;
}

static void fill_randomly(uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)random_bits();
}

/* A thread's element is thread * lane_step + thread / 4 * quad_step + block * block_step. */
static const struct pattern {
    int lane_step, quad_step, block_step;
    unsigned idle; /* threads with any of these bits do nothing */
} patterns[] = {
    {1, 0, 40, 0}, {1, 0, -41, 0}, {1, 0, 40, 5}, {2, 1, 90, 0}, {-1, 0, 64, 0},
    {2, 0, 80, 1}, {9, 0, 1, 0},   {0, 1, 10, 0}, {0, 0, 1, 0},  {1, 3, 0, 2},
    {1, 4, 99, 0}, {1, 5, 99, 0},  {8, 1, 1, 0},  {1, 53, 4, 0}, {1, 57, 4, 0},
};

static const struct width {
    unsigned bytes, step;
    const char *load, *store;
} widths[] = {
    {1, 1, "ld.global.nc.u8 %r8, [%rd0];", "st.global.u8 [%rd0], %r8;"},
    {2, 2, "ld.global.nc.u16 %r8, [%rd0];", "st.global.u16 [%rd0], %r8;"},
    {4, 4, "ld.global.nc.u32 %r8, [%rd0];", "st.global.u32 [%rd0], %r8;"},
    {8, 8, "ld.global.nc.v2.u32 {%r8, %r9}, [%rd0];", "st.global.v2.u32 [%rd0], {%r8, %r9};"},
    {16, 16, "ld.global.nc.v4.u32 {%r8, %r9, %r10, %r11}, [%rd0];",
     "st.global.v4.u32 [%rd0], {%r8, %r9, %r10, %r11};"},
    {4, 2, "ld.global.u16 %h0, [%rd0]; ld.global.u16 %h1, [%rd0+2]; mov.b32 %r8, {%h0, %h1};",
     NULL},
};

static uint8_t *element_of(const struct pattern *p, const struct width *w, int block, int thread)
{
    return device.memory + SOURCE +
           (thread * p->lane_step + thread / 4 * p->quad_step + block * p->block_step) *
               (int)w->step;
}

/* %rd0 is the thread's element, and %rd1 its 16 bytes of a plain array. */
static void run_pattern(const struct pattern *p, const struct width *w, const char *first,
                        const char *second)
{
    launch_blocks(random_bits() % 2);
    assert_ok(run_body(
        THREADS,
        IN_GRID "and.b32 %%r2, thread, %u; setp.ne.u32 %%p0, %%r2, 0; @%%p0 bra done;"
                "mov.b32 %%r9, 0; mov.b32 %%r10, 0; mov.b32 %%r11, 0;"
                "shr.u32 %%r2, thread, 2; mul.lo.s32 %%r2, %%r2, %d;"
                "mad.lo.s32 %%r2, thread, %d, %%r2; mad.lo.s32 %%r2, %%r0, %d, %%r2;"
                "mad.wide.s32 %%rd0, %%r2, %u, in; add.u64 %%rd0, %%rd0, %d;"
                "mul.wide.u32 %%rd1, %%r1, 16; %s %s done: bar.sync 0;",
        p->idle, p->quad_step, p->lane_step, p->block_step, w->step, SOURCE, first, second));
}

static void loads_follow_any_pattern_of_lanes_and_blocks(void **state)
{
    fill_randomly(device.memory + SOURCE - 32768, 65536);
    for (const struct pattern *p = patterns; p < patterns + COUNT_OF(patterns); p++) {
        for (const struct width *w = widths; w < widths + COUNT_OF(widths); w++) {
            run_pattern(p, w, w->load,
                        "add.u64 %rd1, %rd1, out; st.v4.u32 [%rd1], {%r8, %r9, %r10, %r11};");
            for (int i = 0; i < BLOCKS * THREADS; i++) {
                uint8_t wanted[16] = {0};
                if (!(i % THREADS & p->idle))
                    memcpy(wanted, element_of(p, w, i / THREADS, i % THREADS), w->bytes);
                assert_memory_equal(device.out + 4 * i, wanted, sizeof wanted);
            }
        }
    }
}

static void stores_write_their_elements_and_nothing_else(void **state)
{
    static uint8_t wanted[65536];
    uint8_t *around = device.memory + SOURCE - sizeof wanted / 2;
    fill_randomly(device.memory, 16 * BLOCKS * THREADS);
    /* The first six patterns give each thread an element of its own. */
    for (const struct pattern *p = patterns; p < patterns + 6; p++) {
        for (const struct width *w = widths; w->store; w++) {
            memset(around, 0xee, sizeof wanted);
            memset(wanted, 0xee, sizeof wanted);
            for (int i = 0; i < BLOCKS * THREADS; i++)
                if (!(i % THREADS & p->idle))
                    memcpy(wanted + (element_of(p, w, i / THREADS, i % THREADS) - around),
                           device.in + 4 * i, w->bytes);
            run_pattern(p, w, "add.u64 %rd1, %rd1, in; ld.v4.u32 {%r8, %r9, %r10, %r11}, [%rd1];",
                        w->store);
            assert_memory_equal(around, wanted, sizeof wanted);
        }
    }
}

static enum ptx_status access_by_block(bool backwards, uint64_t first, int stride,
                                       const char *access)
{
    launch_blocks(backwards);
    return run_body(
        2, IN_GRID "mad.wide.s32 %%rd0, %%r0, %d, %llu; mad.wide.u32 %%rd0, thread, 4, %%rd0;\n%s",
        stride, (unsigned long long)first, access);
}

static void a_fault_in_one_block_alone_is_caught_and_placed(void **state)
{
    const char *load = "ld.global.nc.u32 %r2, [%rd0];", *store = "st.global.u32 [%rd0], 1;";
    const uint64_t end = DEVICE_BASE + DEVICE_BYTES, last = 8 * (BLOCKS - 1);
    for (unsigned i = 0; i < 4; i++) {
        const char *access = i / 2 ? store : load;
        assert_ok(access_by_block(i % 2, end - last - 8, 8, access));
        assert_fails(access_by_block(i % 2, end - last - 4, 8, access), PTX_ILLEGAL_ADDRESS,
                     "thread (1,0,0) of block (12,0,0), at PTX line 11");
        assert_fails(access_by_block(i % 2, end - 4, -8, access), PTX_ILLEGAL_ADDRESS,
                     "thread (1,0,0) of block (0,0,0)");
        assert_ok(access_by_block(i % 2, DEVICE_BASE + last, -8, access));
        assert_fails(access_by_block(i % 2, DEVICE_BASE + last - 4, -8, access),
                     PTX_ILLEGAL_ADDRESS, "thread (0,0,0) of block (12,0,0)");
        assert_fails(access_by_block(i % 2, DEVICE_BASE - 4, 8, access), PTX_ILLEGAL_ADDRESS,
                     "thread (0,0,0) of block (0,0,0)");
    }
    assert_fails(access_by_block(false, DEVICE_BASE, 6, load), PTX_MISALIGNED_ADDRESS,
                 "block (1,0,0)");
    assert_fails(access_by_block(false, DEVICE_BASE + 2, 8, load), PTX_MISALIGNED_ADDRESS,
                 "block (0,0,0)");
    assert_fails(access_by_block(false, READ_ONLY_BASE, 8, store), PTX_ILLEGAL_ADDRESS, "write");
}

/* Under AddressSanitizer this also shows that no window reaches past the span. */
static void loads_reach_the_last_byte_of_a_span(void **state)
{
    fill_randomly(device.read_only, READ_ONLY_BYTES);
    const unsigned first = READ_ONLY_BYTES - 8 * BLOCKS;
    assert_ok(access_by_block(false, READ_ONLY_BASE + first, 8,
                              "ld.global.nc.u32 %r2, [%rd0]; st.u32 [mine], %r2;"));
    assert_memory_equal(device.out, device.read_only + first, 8 * BLOCKS);
}

static void signed_and_unsigned_products_do_not_cancel(void **state)
{
    launch_blocks(false);
    assert_ok(
        run_body(1, IN_GRID
                 "mul.wide.u32 %%rd0, %%r0, 0xffffffff; mul.wide.s32 %%rd1, %%r0, -1;"
                 "sub.u64 %%rd0, %%rd0, %%rd1; mov.b64 {%%r2, %%r3}, %%rd0; st.u32 [mine], %%r3;"));
    for (unsigned block = 0; block < BLOCKS; block++)
        assert_int_equal(device.out[block], block);
}

static void each_launch_reads_its_inputs_afresh(void **state)
{
    assert_ok(load_body("mov.u32 %r0, %ctaid.x; mad.wide.u32 mine, %r0, 4, out;"
                        "ld.global.nc.u32 %r1, [in]; add.u32 %r1, %r1, %r0; st.u32 [mine], %r1;"));
    for (unsigned value = 100; value <= 300; value += 100) {
        device.in[0] = value;
        launch_blocks(false);
        assert_ok(launch("k", 1, 0));
        for (unsigned block = 0; block < BLOCKS; block++)
            assert_int_equal(device.out[block], value + block);
    }
}

static void a_plain_load_sees_what_earlier_blocks_stored(void **state)
{
    launch_blocks(false);
    assert_ok(run_body(
        1, "ld.global.u32 %%r1, [out]; add.u32 %%r1, %%r1, 3; st.global.u32 [out], %%r1;"));
    assert_int_equal(device.out[0], 3 * BLOCKS);
}

static void wide_grids_tell_their_rows_apart(void **state)
{
    for (unsigned backwards = 0; backwards < 2; backwards++) {
        memcpy(device.launch.grid, (uint32_t[]){131, 3, 2}, sizeof device.launch.grid);
        device.backwards = backwards;
        assert_ok(
            run_body(1, "mov.u32 %%r0, %%ctaid.x; mov.u32 %%r1, %%ctaid.y; mov.u32 %%r2, %%ctaid.z;"
                        "mad.lo.u32 %%r1, %%r2, 3, %%r1; mad.lo.u32 %%r0, %%r1, 131, %%r0;"
                        "mad.wide.u32 mine, %%r0, 4, out; st.u32 [mine], %%r1;"));
        for (unsigned block = 0; block < 131 * 6; block++)
            assert_int_equal(device.out[block], block / 131);
    }
}

/* The second warp leaves its path in odd blocks, and the first at a branch on what it loaded. */
static void warps_on_and_off_their_paths_meet_at_barriers(void **state)
{
    for (unsigned i = 0; i < 64 * BLOCKS; i++)
        device.in[i] = (uint32_t)random_bits();
    launch_blocks(false);
    assert_ok(run_body(
        64, IN_GRID
        ".shared .u32 s[64]; .local .u32 kept[2];"
        "mad.wide.u32 %%rd0, %%r1, 4, in; ld.u32 %%r2, [%%rd0]; st.local.u32 [kept+4], %%r1;"
        "setp.lt.u32 %%p0, thread, 32; @%%p0 bra first;"
        "and.b32 %%r3, %%r0, 1; setp.eq.u32 %%p1, %%r3, 0; @%%p1 bra meet;"
        "add.u32 %%r2, %%r2, 1; bra meet;"
        "first: setp.lt.s32 %%p1, %%r2, 0; @%%p1 bra meet; not.b32 %%r2, %%r2;"
        "meet: mov.u32 %%r4, s; mad.lo.u32 %%r5, thread, 4, %%r4; st.shared.u32 [%%r5], %%r2;"
        "bar.sync 0; mad.lo.s32 %%r5, thread, -4, %%r4; ld.shared.u32 %%r2, [%%r5+252];"
        "ld.local.u32 %%r3, [kept+4]; add.u32 %%r2, %%r2, %%r3; st.u32 [mine], %%r2;"));
    for (unsigned i = 0; i < 64 * BLOCKS; i++) {
        uint32_t theirs = device.in[i ^ 63];
        theirs = i % 64 < 32 ? theirs + i / 64 % 2 : theirs >> 31 ? theirs : ~theirs;
        assert_int_equal(device.out[i], theirs + i);
    }
}

static void loops_longer_than_a_path_run_to_their_end(void **state)
{
    static const unsigned rounds[] = {100, 480, 700, 3000};
    for (unsigned i = 0; i < COUNT_OF(rounds); i++) {
        launch_blocks(true);
        assert_ok(run_body(THREADS,
                           IN_GRID
                           "mov.u32 %%r2, thread;"
                           "again: mad.lo.u32 %%r1, %%r1, %%r1, %%r2; add.u32 %%r2, %%r2, 1;"
                           "setp.lt.u32 %%p0, %%r2, %u; @%%p0 bra again; st.u32 [mine], %%r1;",
                           rounds[i]));
        for (uint32_t thread = 0; thread < BLOCKS * THREADS; thread++) {
            uint32_t value = thread;
            for (uint32_t round = thread % THREADS; round < rounds[i]; round++)
                value = value * value + round;
            assert_int_equal(device.out[thread], value);
        }
    }
}

static void straight_code_longer_than_a_path_runs(void **state)
{
    static const char step[] = "mad.lo.u32 %r1, %r1, %r1, thread;";
    static char code[4500 * sizeof step];
    for (size_t i = 0; i < 4500; i++)
        memcpy(code + i * strlen(step), step, sizeof step);
    launch_blocks(false);
    assert_ok(run_body(3, IN_GRID "%s st.u32 [mine], %%r1;", code));
    for (uint32_t thread = 0; thread < 3 * BLOCKS; thread++) {
        uint32_t value = thread;
        for (unsigned i = 0; i < 4500; i++)
            value = value * value + thread % 3;
        assert_int_equal(device.out[thread], value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loads_follow_any_pattern_of_lanes_and_blocks),
        cmocka_unit_test(stores_write_their_elements_and_nothing_else),
        cmocka_unit_test(a_fault_in_one_block_alone_is_caught_and_placed),
        cmocka_unit_test(loads_reach_the_last_byte_of_a_span),
        cmocka_unit_test(signed_and_unsigned_products_do_not_cancel),
        cmocka_unit_test(each_launch_reads_its_inputs_afresh),
        cmocka_unit_test(a_plain_load_sees_what_earlier_blocks_stored),
        cmocka_unit_test(wide_grids_tell_their_rows_apart),
        cmocka_unit_test(warps_on_and_off_their_paths_meet_at_barriers),
        cmocka_unit_test(loops_longer_than_a_path_run_to_their_end),
        cmocka_unit_test(straight_code_longer_than_a_path_runs),
    };
    return run_in_every_mode(tests, COUNT_OF(tests));
}
