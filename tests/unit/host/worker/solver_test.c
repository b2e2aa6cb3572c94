/* What a guest that skips its own checks can do with cuSOLVER's routines. */
#include <poll.h>
#include <signal.h>

#include "api/cusolver/routines.h"
#include "base/clock.h"
#include "generated/api/cusolver/described.h"
#include "raw_libraries.h"

enum {
    HANDLE = FREE_ID,
    MODULE,
    FOREVER,
    PART = 4096,
    WORK = SOLVER_OPERANDS,
    INVALID = CUSOLVER_STATUS_INVALID_VALUE,
};

static uint32_t solver;
static uint64_t device, operands[WORK + 1], work_size, error_count;

#define PROBLEM(id, ...) \
    ((struct solver_problem){SOLVER_##id, .values = {__VA_ARGS__}, .determinism = 1, .math = 1})
#define CHOLESKY PROBLEM(potrf, .n = 2, .lda = 2)

static struct bytes arguments_for(struct solver_problem problem)
{
    const struct described_call *call = &cusolver_description.calls[DESCRIBED_solver_run];
    uint64_t words[MOST_ARGUMENTS] = {0, 1}, *next = &words[2 + COUNT_OF(operands)];
    memcpy(&words[2], operands, sizeof operands);
    memcpy(next, (uint64_t[]){work_size, 0, error_count != 0, error_count}, 4 * sizeof *next);
    return join((struct bytes){&(struct settings){0}, settings_size(object_kind_of(call))},
                (struct bytes){words, call->parameter_count * sizeof *words},
                (struct bytes){&problem, sizeof problem});
}

static int run(struct solver_problem problem)
{
    return queue(solver, DESCRIBED_solver_run, HANDLE, HANDLE, arguments_for(problem));
}

static int measure(struct solver_problem problem)
{
    return job(solver, DESCRIBED_solver_measure, HANDLE, HANDLE, WORDS(0, 1, 1),
               (struct bytes){&problem, sizeof problem});
}

static int start(void **state)
{
    (void)state;
    raw_guest_start(guest);
    raw_guest_open_session(guest);
    assert_int_equal(CALL(guest, MEMORY_ALLOCATE, memory_allocate, CONTEXT, 16 * PART), 0);
    read_fixed(&guest->reply, &device, sizeof device);
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        operands[i] = device + i * PART;
    work_size = PART / sizeof(float);
    error_count = 0;
    solver = open_library(&cusolver_description);
    return job(solver, DESCRIBED_cusolverDnCreate, HANDLE, HANDLE, WORDS(0), NOTHING);
}

static void a_problem_must_be_one_that_the_library_will_see_as_it_is(void **state)
{
    (void)state;
    struct solver_problem bad[] = {
        CHOLESKY,
        CHOLESKY,
        CHOLESKY,
        PROBLEM(ROUTINE_COUNT, .n = 2, .lda = 2),
        PROBLEM(potrf, .n = 2, .lda = 2, .batch = 1),
        PROBLEM(potrf, .n = 2, .lda = (INT64_C(1) << 32) + 2),
        PROBLEM(Xpotrf, .n = 2, .lda = 2, .type_a = CUDA_C_64F, .compute_type = CUDA_C_64F),
        PROBLEM(Xpotrf, .n = 2, .lda = 2),
    };
    assert_int_equal(measure(bad[0]), 0);
    assert_int_equal(run(bad[0]), 0);
    bad[0].routine = UINT32_MAX;
    bad[1].type = CUDA_R_8I;
    bad[2].math = 99;
    bad[COUNT_OF(bad) - 1].algorithms[0] = -1;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(measure(bad[i]), INVALID);
        assert_int_equal(run(bad[i]), INVALID);
    }
}

static void the_errors_need_room_for_each_member_of_the_batch(void **state)
{
    (void)state;
    struct solver_problem batch = PROBLEM(gesvdaStridedBatched, .m = 1, .n = 1, .k = 1, .lda = 1,
                                          .ldu = 1, .ldv = 1, .batch = 3);
    error_count = 2;
    assert_int_equal(run(batch), INVALID);
    error_count = 3;
    assert_int_equal(run(batch), 0);
}

static void a_matrix_that_ends_outside_the_guests_memory_leads_nowhere(void **state)
{
    (void)state;
    operands[SOLVER_A] = GUESTS_END - 3 * sizeof(float);
    run(CHOLESKY);
    assert_led_nowhere();
}

static void a_workspace_is_as_long_as_the_library_needs_whatever_is_said(void **state)
{
    (void)state;
    operands[WORK] = GUESTS_END - sizeof(float);
    work_size = 1;
    run(CHOLESKY);
    assert_led_nowhere();
}

static void the_info_of_a_routine_that_waits_is_not_copied_into_the_worker(void **state)
{
    (void)state;
    operands[SOLVER_INFO] = ELSEWHERE;
    assert_int_equal(run(PROBLEM(syevd, .n = 2, .lda = 2)), -CUDA_ERROR_ILLEGAL_ADDRESS);
}

static int solve_with_pivots(int64_t first, int64_t second)
{
    uint64_t pivots = device + (uint64_t)SOLVER_PIVOTS * PART;
    assert_int_equal(
        QUEUE(guest, UPLOAD_SMALL, upload_small, STREAM, pivots, ARRAY(int64_t, first, second)), 0);
    return run(PROBLEM(Xsytrs, .n = 2, .nrhs = 1, .lda = 2, .ldb = 2));
}

static void pivots_that_the_library_reads_on_the_host_must_fit(void **state)
{
    (void)state;
    assert_int_equal(solve_with_pivots(2, 2), 0);
    assert_int_equal(solve_with_pivots(-2, -2), 0);
    const int64_t bad[][2] = {{0, 1}, {1, 3}, {-3, -3}, {-1, 2}, {1, -2}, {INT64_MIN, INT64_MIN}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(solve_with_pivots(bad[i][0], bad[i][1]), INVALID);
    operands[SOLVER_PIVOTS] = ELSEWHERE;
    assert_int_equal(solve_with_pivots(2, 2), INVALID);
    assert_int_equal(synchronize(), CUDA_SUCCESS);
}

/* In one batch with the routine, the kernel would get the time that a library has to load code. */
static void a_routine_that_waits_does_not_hide_the_kernel_before_it(void **state)
{
    (void)state;
    static const char ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                              ".entry forever() {\nagain: bra again;\n}\n";
    assert_false(QUEUE(guest, MODULE_APPEND, module_append, 0, 0, {ptx, sizeof ptx - 1}) ||
                 CALL(guest, MODULE_LOAD, module_load, CONTEXT, MODULE, {0}, 0) ||
                 CALL(guest, MODULE_FUNCTION, module_function, MODULE, FOREVER, {"forever", 7}));
    /* Batches have room for more than one launch only after quick ones. */
    for (int i = 0; i < 2000; i++)
        POST(guest, FILL, fill, STREAM, rows_packed(device, 4, 1), 1, 0);
    assert_int_equal(synchronize(), CUDA_SUCCESS);
    poll(NULL, 0, 20);
    kill(guest->worker, SIGSTOP);
    guest->rules->kernel_time = 50 * MILLISECOND;
    POST(guest, LAUNCH, launch, STREAM, FOREVER, {1, 1, 1}, {1, 1, 1}, 0, false, NOTHING);
    POST(guest, LIBRARY_CALL, library_call, STREAM, HANDLE, HANDLE, solver, DESCRIBED_solver_run,
         false, arguments_for(PROBLEM(syevd, .n = 2, .lda = 2)));
    kill(guest->worker, SIGCONT);
    bool has_ended = poll(&(struct pollfd){guest->channel.socket, POLLRDHUP, 0}, 1, 30000) > 0;
    if (!has_ended)
        kill(guest->worker, SIGKILL);
    assert_true(has_ended);
    assert_int_equal(guest->ledger->entries[0].fault, FAULT_TIMEOUT);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_problem_must_be_one_that_the_library_will_see_as_it_is),
        TEST(the_errors_need_room_for_each_member_of_the_batch),
        TEST(a_matrix_that_ends_outside_the_guests_memory_leads_nowhere),
        TEST(a_workspace_is_as_long_as_the_library_needs_whatever_is_said),
        TEST(the_info_of_a_routine_that_waits_is_not_copied_into_the_worker),
        TEST(pivots_that_the_library_reads_on_the_host_must_fit),
        TEST(a_routine_that_waits_does_not_hide_the_kernel_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
