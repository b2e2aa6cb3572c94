/* What the worker lets through to a cuSPARSE that refuses nothing, and the spans that it checks. */
#include "host/worker/accounting/gate.h"
#include "host/worker/core/context.h"
#include "host/worker/cusparse/copy_guard.h"
#include "host/worker/cusparse/plan.h"
#include "host/worker/libraries/arguments.h"
#include "host/worker/libraries/jobs.h"
#include "testing.h"

enum {
    INVALID = CUSPARSE_STATUS_INVALID_VALUE,
    UNSUPPORTED = CUSPARSE_STATUS_NOT_SUPPORTED,
    BUFFER = SPARSE_OPERANDS * SPARSE_ARRAYS, /* its place among the addresses */
    MEASURED = 1000,
};

struct cusparse_functions host_cusparse;
struct backend backend;

static struct sparse_problem problem;
static struct sparse_operand *const a = problem.operands, *const b = &problem.operands[SPARSE_B],
                                    *const c = &problem.operands[SPARSE_C];
static struct sparse_addresses addresses;
static struct sparse_outcome outcome;
static int64_t confined[BUFFER + 1]; /* bytes, by the address's place */
static unsigned library_calls;

/* Each address is its own place, plus 1, in gigabytes. */
bool operand_confine(uint64_t *address, struct span bytes)
{
    if (*address)
        confined[*address / GIB - 1] = bytes.end;
    return true;
}

struct call *library_job_call(void)
{
    static struct context context;
    static struct call call = {.context = &context};
    return &call;
}

/* None of these problems has a stream, or is charged for or explained. */
/* clang-format off */
CUstream library_call_stream(void) { return NULL; }
struct meter *gate_isolate_launch(CUstream stream) { (void)stream; return NULL; }
const char *copy_guard_take_refusal(void) { return NULL; }
CUresult call_fail(struct call *call, CUresult status, const char *format, ...) { (void)call, (void)format; fail(); return status; }
CUresult charge_set(struct call *call, struct charge *charge, uint64_t size) { (void)call, (void)charge, (void)size; fail(); return CUDA_SUCCESS; }
void charge_force(struct charge *charge, uint64_t size) { (void)charge, (void)size; fail(); }
/* clang-format on */

static cusparseStatus_t accept_anything(void)
{
    library_calls++;
    return CUSPARSE_STATUS_SUCCESS;
}

static cusparseStatus_t measure_sort(cusparseHandle_t handle, int m, int n, int count,
                                     const int *rows, const int *columns, size_t *size)
{
    (void)handle, (void)m, (void)n, (void)count, (void)rows, (void)columns;
    *size = MEASURED;
    return CUSPARSE_STATUS_SUCCESS;
}

/* A product of a 4 by 4 matrix that has 4 entries, with two columns of floats. */
static int start(void **state)
{
    (void)state;
    cusparseStatus_t (*const function)(void) = accept_anything;
    for (size_t at = 0; at < sizeof host_cusparse; at += sizeof function)
        memcpy((char *)&host_cusparse + at, (const void *)&function, sizeof function);
    host_cusparse.cusparseXcoosort_bufferSizeExt = measure_sort;
    problem = (struct sparse_problem){.routine = SPARSE_MULTIPLY_MATRIX};
    *a = (struct sparse_operand)SPARSE_EXAMPLE_OPERAND(FORMAT_CSR, 4, 4);
    *b = *c = (struct sparse_operand)SPARSE_EXAMPLE_OPERAND(FORMAT_MATRIX, 2, 0);
    for (int i = 0; i < BUFFER; i++)
        addresses.arrays[i / SPARSE_ARRAYS][i % SPARSE_ARRAYS] = (i + 1) * GIB;
    addresses.buffer = (BUFFER + 1) * GIB;
    outcome = (struct sparse_outcome){0};
    library_calls = 0;
    return 0;
}

static cusparseStatus_t advance(sparse_plan_t plan, int step)
{
    return sparse_advance(NULL, plan, &problem, &addresses, step, problem.compute_type, NULL, NULL,
                          &outcome, false);
}

static void assert_refused(int expected)
{
    size_t size;
    assert_int_equal(advance(NULL, STEP_RUN), expected);
    assert_int_equal(sparse_measure(NULL, &problem, &addresses, &size), expected);
    assert_int_equal(library_calls, 0);
}

#define AFTER(change, status) (start(NULL), (change), assert_refused(status))

static void a_malformed_problem_never_reaches_the_library(void **state)
{
    (void)state;
    AFTER(problem.routine = SPARSE_ROUTINES, INVALID);
    AFTER(problem.routine = -1, INVALID);
    AFTER(problem.operations[0] = 3, INVALID);
    AFTER(problem.operations[1] = CUSPARSE_OPERATION_TRANSPOSE, INVALID);
    AFTER(problem.algorithm = -1, INVALID);
    AFTER(problem.algorithm = 99, UNSUPPORTED);
    AFTER(problem.compute_type = CUDA_R_64F, UNSUPPORTED);
    AFTER(a->format = FORMAT_NONE, INVALID);
    AFTER(a->format = 32 + FORMAT_CSR, INVALID);
    AFTER(a->format = FORMAT_MATRIX, UNSUPPORTED);
    AFTER(a->count = -1, INVALID);
    AFTER(a->count = INT64_C(1) << 32, INVALID);
    AFTER(a->index_type = 0, INVALID);
    AFTER(a->base = 2, INVALID);
    AFTER(a->block_rows = 2, INVALID);
    AFTER(a->strides[ARRAY_INNER] = 4, INVALID);
    AFTER(a->batch = 2, INVALID);
    AFTER(b->type = -1, INVALID);
    AFTER(b->type = CUDA_R_64F, UNSUPPORTED);
    AFTER(b->rows = 3, INVALID);
    AFTER(c->leading = 3, INVALID);
    AFTER(c->leading = SPAN_LIMIT, INVALID);
    AFTER(c->strides[ARRAY_VALUES] = -8, INVALID);
    AFTER(c->batch = 0, INVALID);
    AFTER(c->order = 0, INVALID);
    AFTER((problem.routine = SPARSE_BLOCK_MULTIPLY_MATRIX, a->format = FORMAT_BSR,
           c->leading = INT64_C(1) << 32),
          INVALID);
}

static void a_step_must_be_the_routines_with_scalars_of_its_type(void **state)
{
    (void)state;
    for (int step = -1; step <= SPARSE_STEPS; step++)
        if (step != STEP_RUN)
            assert_int_equal(advance(NULL, step), INVALID);
    assert_int_equal(sparse_advance(NULL, NULL, &problem, &addresses, STEP_RUN, CUDA_R_8I, NULL,
                                    NULL, NULL, false),
                     INVALID);
    assert_int_equal(library_calls, 0);
}

static void each_array_is_confined_for_its_whole_batch(void **state)
{
    (void)state;
    a->batch = c->batch = 3;
    a->index_type = CUSPARSE_INDEX_64I;
    a->strides[ARRAY_OUTER] = 10;
    a->strides[ARRAY_INNER] = a->strides[ARRAY_VALUES] = 20;
    b->leading = 7;
    c->strides[ARRAY_VALUES] = 100;
    assert_int_equal(advance(NULL, STEP_RUN), 0);
    const int64_t expected[BUFFER] = {
        25 * INT64_C(8), 44 * INT64_C(8),
        44 * INT64_C(4), [5] = 11 * INT64_C(4), [8] = 208 * INT64_C(4)};
    assert_memory_equal(confined, expected, sizeof expected);
}

static void a_buffer_spans_what_the_library_asks_for_whatever_is_stated(void **state)
{
    (void)state;
    problem = (struct sparse_problem){.routine = SPARSE_SORT_BY_ROW, .compute_type = CUDA_R_32I};
    *c = (struct sparse_operand)SPARSE_EXAMPLE_OPERAND(FORMAT_COO, 4, 4);
    c->type = CUDA_R_32I;
    outcome.size = 1;
    assert_int_equal(advance(NULL, STEP_RUN), 0);
    assert_int_equal(confined[BUFFER], MEASURED);
    outcome.size = UINT64_MAX;
    assert_int_equal(advance(NULL, STEP_RUN), INVALID);
    outcome.size = addresses.buffer = 0;
    assert_int_equal(advance(NULL, STEP_RUN), INVALID);
}

static void a_plan_serves_one_routine_and_the_problem_that_it_analysed(void **state)
{
    (void)state;
    sparse_plan_t plan;
    assert_int_equal(sparse_plan_create(&plan, NULL, SPARSE_ROUTINES), INVALID);
    assert_int_equal(sparse_plan_create(&plan, NULL, SPARSE_SAMPLE), INVALID);
    assert_int_equal(sparse_plan_create(&plan, NULL, SPARSE_SOLVE_MATRIX), 0);
    problem = *SPARSE_EXAMPLE;
    assert_int_equal(advance(plan, STEP_ANALYSE), INVALID);
    start(NULL);
    problem.routine = SPARSE_SOLVE_MATRIX;
    assert_int_equal(advance(NULL, STEP_ANALYSE), INVALID);
    assert_int_equal(advance(plan, STEP_RUN), CUSPARSE_STATUS_NOT_INITIALIZED);
    assert_int_equal(library_calls, 0);
    assert_int_equal(advance(plan, STEP_ANALYSE), 0);
    assert_int_equal(advance(plan, STEP_RUN), 0);
    b->columns = c->columns = 1;
    assert_int_equal(advance(plan, STEP_RUN), INVALID);
    assert_int_equal(sparse_plan_destroy(plan), 0);
}

static void a_sparse_product_is_copied_only_with_the_count_that_was_computed(void **state)
{
    (void)state;
    sparse_plan_t plan;
    problem.routine = SPARSE_MULTIPLY_SPARSE;
    *b = *c = *a;
    c->count = 0;
    assert_int_equal(sparse_plan_create(&plan, NULL, problem.routine), 0);
    assert_int_equal(advance(plan, STEP_COMPUTE_PRODUCT), INVALID);
    assert_int_equal(advance(plan, STEP_ANALYSE), 0);
    assert_int_equal(advance(plan, STEP_RUN), INVALID);
    assert_int_equal(advance(plan, STEP_COMPUTE_PRODUCT), 0);
    assert_int_equal(advance(plan, STEP_RUN), 0);
    c->count = 1;
    assert_int_equal(advance(plan, STEP_RUN), INVALID);
    assert_int_equal(sparse_plan_destroy(plan), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_malformed_problem_never_reaches_the_library, start),
        cmocka_unit_test_setup(a_step_must_be_the_routines_with_scalars_of_its_type, start),
        cmocka_unit_test_setup(each_array_is_confined_for_its_whole_batch, start),
        cmocka_unit_test_setup(a_buffer_spans_what_the_library_asks_for_whatever_is_stated, start),
        cmocka_unit_test_setup(a_plan_serves_one_routine_and_the_problem_that_it_analysed, start),
        cmocka_unit_test_setup(a_sparse_product_is_copied_only_with_the_count_that_was_computed,
                               start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
