/* Divergence, barriers, forward progress, and what the optimiser must not disturb. */
#include <pthread.h>
#include <unistd.h>

#include "harness.h"

static void threads_know_where_they_are(void **state)
{
    assert_ok(load_body(
        "mad.lo.u32 %r0, %ctaid.z, %nctaid.y, %ctaid.y; mad.lo.u32 %r0, %r0, %nctaid.x, %ctaid.x;"
        "mad.lo.u32 %r0, %r0, %ntid.z, %tid.z; mad.lo.u32 %r0, %r0, %ntid.y, %tid.y; mad.lo.u32 "
        "%r0, %r0, %ntid.x, %tid.x;"
        "mad.lo.u32 %r1, %warpid, WARP_SZ, %laneid; ld.param.u32 %r2, [extra]; add.u32 %r1, %r1, "
        "%r2;"
        "mad.wide.u32 %rd0, %r0, 4, out; red.add.u32 [%rd0], %r1;"));
    for (unsigned extra = 1; extra < 3; extra++) {
        device.launch.grid[0] = 3;
        device.launch.grid[1] = device.launch.grid[2] = 2;
        device.launch.block[1] = device.launch.block[2] = 3;
        assert_ok(launch("k", 5, extra));
        for (unsigned i = 0; i <= 12 * 45; i++)
            assert_int_equal(device.out[i], i < 12 * 45 ? i % 45 + extra : 0);
    }
}

static void lanes_loop_their_own_number_of_times(void **state)
{
    assert_ok(run_body(
        77, "add.u32 %%r0, thread, 1; mov.u32 %%r1, 0;"
            "again: setp.eq.u32 %%p0, %%r0, 1; @%%p0 bra done; add.u32 %%r1, %%r1, 1;"
            "and.b32 %%r2, %%r0, 1; setp.eq.u32 %%p1, %%r2, 0; @%%p1 bra even;"
            "mad.lo.u32 %%r0, %%r0, 3, 1; bra again; even: shr.u32 %%r0, %%r0, 1; bra again;"
            "done: st.u32 [mine], %%r1; activemask.b32 %%r1; st.u32 [mine+512], %%r1;"));
    for (unsigned i = 0; i < 77; i++) {
        unsigned steps = 0;
        for (unsigned n = i + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2)
            steps++;
        assert_int_equal(device.out[i], steps);
        assert_int_equal(device.out[128 + i], i < 64 ? UINT32_MAX : 0x1fff);
    }
}

static void a_copy_keeps_the_value_of_its_own_iteration(void **state)
{
    assert_ok(run_body(
        32, "mov.u32 %%r0, 0; again: mul.lo.u32 %%r1, %%r0, 3; setp.eq.u32 %%p0, %%r0, thread;"
            "@%%p0 mov.u32 %%r2, %%r1; mov.u32 %%r3, %%r0; add.u32 %%r0, %%r0, 1;"
            "setp.lt.u32 %%p1, %%r3, 40; @%%p1 bra again; mad.lo.u32 %%r2, %%r3, 1000, %%r2; "
            "st.u32 [mine], %%r2;"));
    for (unsigned i = 0; i < 32; i++)
        assert_int_equal(device.out[i], 40000 + 3 * i);
}

static void inner_scopes_have_their_own_registers_and_labels(void **state)
{
    assert_ok(run_body(
        1,
        "mov.u32 %%r0, 1; { .reg.b32 %%r0; mov.u32 %%r0, 20; bra over; trap; over: mov.u32 %%r1, "
        "%%r0; }"
        "{ bra over; trap; over: add.u32 %%r1, %%r1, %%r0; /* } */ } // }\n st.u32 [out], %%r1;"));
    assert_int_equal(device.out[0], 21);
}

static void an_indexed_branch_picks_each_lanes_target(void **state)
{
    static const char body[] =
        "table: .branchtargets a, b, c; brx.idx thread, table;"
        "c: st.u32 [mine], 30; ret; a: st.u32 [mine], 10; ret; b: st.u32 [mine], 20;";
    assert_ok(run_body(3, "%s", body));
    assert_memory_equal(device.out, ((uint32_t[]){10, 20, 30}), 12);
    assert_fails(run_body(4, "%s", body), PTX_TRAP, "thread (3,0,0)");
}

static void a_barrier_does_not_wait_for_exited_threads(void **state)
{
    assert_ok(
        run_body(256, ".shared .u32 s[256]; setp.ge.u32 %%p0, thread, 70; @%%p0 exit;"
                      "mad.lo.u32 %%r0, thread, 4, s; st.shared.u32 [%%r0], thread; bar.sync 0;"
                      "sub.u32 %%r0, 276, %%r0; ld.shared.u32 %%r1, [%%r0]; st.u32 [mine], %%r1;"));
    for (unsigned i = 0; i < 256; i++)
        assert_int_equal(device.out[i], i < 70 ? 69 - i : 0);
}

static void diverged_lanes_meet_at_different_barrier_instructions(void **state)
{
    assert_ok(run_body(64, "and.b32 %%r0, thread, 1; setp.eq.u32 %%p0, %%r0, 0; @%%p0 bra even;"
                           "barrier.sync 0; ld.u32 %%r1, [out+1024]; st.u32 [mine], %%r1; ret;"
                           "even: red.add.u32 [out+1024], 1; barrier.sync 0;"));
    for (unsigned i = 1; i < 64; i += 2)
        assert_int_equal(device.out[i], 32);
}

static void barriers_reduce_over_the_block(void **state)
{
    assert_ok(run_body(100, "setp.lt.u32 %%p0, thread, 41; bar.red.popc.u32 %%r0, 0, %%p0; "
                            "bar.red.and.pred %%p1, 0, %%p0;"
                            "bar.red.or.pred %%p2, 1, !%%p0; setp.lt.u32 %%p0, thread, 100; "
                            "bar.red.and.pred %%p3, 0, %%p0;"
                            "@%%p1 add.u32 %%r0, %%r0, 100; @%%p2 add.u32 %%r0, %%r0, 1000; @%%p3 "
                            "add.u32 %%r0, %%r0, 10000; st.u32 [mine], %%r0;"));
    for (unsigned i = 0; i < 100; i++)
        assert_int_equal(device.out[i], 11041);
}

static void a_named_barrier_hands_over_between_two_warps(void **state)
{
    assert_ok(run_body(96, "setp.eq.u32 %%p0, %%warpid, 2; @%%p0 bra produce; setp.eq.u32 %%p0, "
                           "%%warpid, 1; @%%p0 bra done;"
                           "bar.sync 3, 64; ld.u32 %%r0, [mine+256]; st.u32 [mine], %%r0; bra done;"
                           "produce: st.u32 [mine], thread; bar.arrive 3, 64; done: bar.sync 0;"));
    for (unsigned i = 0; i < 32; i++)
        assert_int_equal(device.out[i], 64 + i);
}

static void a_hopeless_barrier_is_an_error(void **state)
{
    assert_fails(run_body(64, "bar.sync %%warpid;"), PTX_ILLEGAL_INSTRUCTION, "cannot fill");
    assert_fails(run_body(64, "bar.sync 16;"), PTX_ILLEGAL_INSTRUCTION, "no barrier 16");
}

static void lanes_take_turns_at_a_spin_lock(void **state)
{
    assert_ok(run_body(
        200, "spin: atom.cas.b32 %%r0, [out], 0, 1; setp.ne.u32 %%p0, %%r0, 0; @%%p0 bra spin;"
             "ld.u32 %%r1, [out+4]; add.u32 %%r1, %%r1, 1; st.u32 [out+4], %%r1; membar.gl; "
             "st.volatile.u32 [out], 0;"));
    assert_int_equal(device.out[1], 200);
}

static void each_thread_can_wait_for_the_one_after_it(void **state)
{
    assert_ok(run_body(70, "setp.eq.u32 %%p0, thread, 69; mov.u32 %%r0, 0; @%%p0 bra go;"
                           "wait: nanosleep.u32 20; ld.acquire.gpu.u32 %%r0, [mine+4]; setp.eq.u32 "
                           "%%p0, %%r0, 0; @%%p0 bra wait;"
                           "go: add.u32 %%r0, %%r0, 1; st.release.gpu.u32 [mine], %%r0;"));
    assert_int_equal(device.out[0], 70);
}

static void the_clock_moves_forward(void **state)
{
    assert_ok(run_body(1, "mov.u64 %%rd0, %%globaltimer; wait: sub.u64 %%rd1, %%clock64, %%rd0;"
                          "setp.lt.u64 %%p0, %%rd1, 1000; @%%p0 bra wait; st.u64 [out], %%rd1;"));
    assert_true(device.out[0] >= 1000);
    assert_true(device.out[1] < 100);
}

static void *cancel_soon(void *flag)
{
    usleep(2000);
    atomic_store((atomic_bool *)flag, true);
    return NULL;
}

static void an_endless_loop_can_be_cancelled(void **state)
{
    atomic_bool cancel = false;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel_soon, &cancel), 0);
    device.launch.cancel = &cancel;
    enum ptx_status status = run_body(40, "again: bra again;");
    pthread_join(thread, NULL);
    assert_fails(status, PTX_CANCELLED, "cancelled");
}

static void endless_recursion_and_wild_calls_fault(void **state)
{
    assert_ok(load_module(
        HEADER ".func f() { call f; } .entry deep() { call f; }"
               ".entry wild() { .reg .b64 t; mov.b64 t, 8; p: .callprototype _ (); call t, p; }"
               ".func g() { st.local.u32 [0], 99999; } .entry smash() { call g; }"));
    assert_fails(launch("deep", 3, 0), PTX_ILLEGAL_ADDRESS, "stack overflowed");
    assert_fails(launch("wild", 3, 0), PTX_ILLEGAL_INSTRUCTION, "not a function");
    assert_fails(launch("smash", 3, 0), PTX_ILLEGAL_INSTRUCTION, "return address");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_know_where_they_are),
        cmocka_unit_test(lanes_loop_their_own_number_of_times),
        cmocka_unit_test(a_copy_keeps_the_value_of_its_own_iteration),
        cmocka_unit_test(inner_scopes_have_their_own_registers_and_labels),
        cmocka_unit_test(an_indexed_branch_picks_each_lanes_target),
        cmocka_unit_test(a_barrier_does_not_wait_for_exited_threads),
        cmocka_unit_test(diverged_lanes_meet_at_different_barrier_instructions),
        cmocka_unit_test(barriers_reduce_over_the_block),
        cmocka_unit_test(a_named_barrier_hands_over_between_two_warps),
        cmocka_unit_test(a_hopeless_barrier_is_an_error),
        cmocka_unit_test(lanes_take_turns_at_a_spin_lock),
        cmocka_unit_test(each_thread_can_wait_for_the_one_after_it),
        cmocka_unit_test(the_clock_moves_forward),
        cmocka_unit_test(an_endless_loop_can_be_cancelled),
        cmocka_unit_test(endless_recursion_and_wild_calls_fault),
    };
    return run_in_every_mode(tests, COUNT_OF(tests));
}
