/* cuBLAS's batched LU and QR factorisations, and what is solved with them, against plain loops. */
#include <math.h>
#include <string.h>

#include "blas_model.h"

enum {
    M = 7,
    N = 5,
    SIDES = 3, /* right-hand ones */
    UNTOUCHED = -77,
};

struct integers {
    int pivots[BATCH][N], infos[BATCH], beyond;
};

/* The device's copy of these is in the fixture's words. */
static struct integers integers;
static int info;

#define PIVOTS (pivots ? (int *)words : NULL)
#define INFOS ((int *)words + BATCH * N)
#define IN_A(row, column) (*in_matrix(A + member * STRIDE, LDA, row, column))
#define IN_B(row, column) (*in_matrix(B + member * STRIDE, LDB, row, column))
#define IN_C(row, column) (*in_matrix(C + member * STRIDE, LDC, row, column))

/* One element of each column is far the largest, so the pivots are certain. */
static void make_matrices(bool needs_exchanges)
{
    for (int member = 0; member < BATCH; member++)
        for (int column = 0; column < N; column++)
            IN_A(needs_exchanges ? (2 * column + member + 1) % N : column, column) = 40;
    for (size_t i = 0; i < sizeof integers / sizeof(int); i++)
        memcpy((char *)&integers + i * sizeof(int), &(int){UNTOUCHED}, sizeof(int));
    info = UNTOUCHED;
}

static void upload_integers(void)
{
    device_write(words, &integers, sizeof integers);
}

static void assert_integers(void)
{
    struct integers found;
    device_read(&found, words, sizeof found);
    assert_computed(memcmp(&found, &integers, sizeof found), 0);
}

static void factor(int member, bool pivots)
{
    for (int step = 0; step < N; step++) {
        int best = step;
        for (int row = step; row < N && pivots; row++)
            best = cabs(IN_A(row, step)) > cabs(IN_A(best, step)) ? row : best;
        for (int column = 0; column < N; column++) {
            double complex lower = IN_A(best, column);
            IN_A(best, column) = IN_A(step, column);
            IN_A(step, column) = lower;
        }
        if (pivots)
            integers.pivots[member][step] = best + 1;
        for (int row = step + 1; row < N; row++) {
            IN_A(row, step) /= IN_A(step, step);
            for (int column = step + 1; column < N; column++)
                IN_A(row, column) -= IN_A(row, step) * IN_A(step, column);
        }
    }
}

/* The last column of the second matrix is 0, in the later cases. */
static void getrf(int which)
{
    bool pivots = which % 2, has_singular = which / 2;
    make_matrices(pivots);
    for (int row = 0; row < N && has_singular; row++)
        *in_matrix(A + STRIDE, LDA, row, N - 1) = 0;
    upload_integers();
    CALL_NARROW(getrfBatched, N, batch_at(A), LDA, PIVOTS, INFOS, BATCH);
    for (int member = 0; member < BATCH; member++) {
        factor(member, pivots);
        integers.infos[member] = has_singular && member == 1 ? N : 0;
    }
    assert_integers();
}

/* C = op(A) B, so that B is the solution. */
static void make_right_sides(int member, cublasOperation_t op, int rows)
{
    for (int i = 0; i < rows * SIDES; i++) {
        int row = i % rows, column = i / rows;
        IN_C(row, column) = 0;
        for (int j = 0; j < N; j++)
            IN_C(row, column) += in_operand(A + member * STRIDE, LDA, op, row, j) * IN_B(j, column);
    }
}

static void expect_solutions(int member)
{
    for (int i = 0; i < N * SIDES; i++)
        IN_C(i % N, i / N) = IN_B(i % N, i / N);
}

static void getrs(int which)
{
    bool pivots = which % 2;
    cublasOperation_t op = which / 2;
    make_matrices(pivots);
    for (int member = 0; member < BATCH; member++) {
        make_right_sides(member, op, N);
        factor(member, pivots);
    }
    upload_integers();
    CALL_NARROW(getrsBatched, op, N, SIDES, batch_at(A), LDA, PIVOTS, batch_at(C), LDC, &info,
                BATCH);
    assert_int_equal(info, 0);
    for (int member = 0; member < BATCH; member++)
        expect_solutions(member);
    assert_integers();
}

/* B keeps the matrix, and its product with what the device calls the inverse is checked. */
static void invert(int which)
{
    bool pivots = which > 0, is_factored = which < 2;
    make_matrices(pivots);
    for (int member = 0; member < BATCH; member++) {
        for (int i = 0; i < N * N; i++)
            IN_B(i % N, i / N) = IN_A(i % N, i / N);
        if (is_factored)
            factor(member, pivots);
    }
    upload_integers();
    if (is_factored)
        CALL_NARROW(getriBatched, N, batch_at(A), LDA, PIVOTS, batch_at(C), LDC, INFOS, BATCH);
    else
        CALL_NARROW(matinvBatched, N, batch_at(A), LDA, batch_at(C), LDC, INFOS, BATCH);
    for (int member = 0; member < BATCH; member++) {
        integers.infos[member] = 0;
        for (int column = 0; column < N; column++)
            accept_from_device(C + member * STRIDE + column * LDC, N);
        for (int i = 0; i < N * N; i++) {
            double complex sum = 0;
            for (int j = 0; j < N; j++)
                sum += IN_B(i % N, j) * IN_C(j, i / N);
            assert_computed(is_near(sum, i % N == i / N), true);
        }
    }
    assert_integers();
}

static void lu_factors_solve_and_invert_with_or_without_pivots(void **state)
{
    (void)state;
    check_everywhere(getrf, 4);
    check_everywhere(getrs, 6);
    check_everywhere(invert, 3);
}

/* Householder's reflections, stored as LAPACK does. Their factors go to B. */
static void reflect(int member)
{
    for (int step = 0; step < N; step++) {
        double norm = 0;
        for (int row = step; row < M; row++)
            norm = hypot(norm, cabs(IN_A(row, step)));
        double diagonal = -copysign(norm, creal(IN_A(step, step)));
        double complex tau = IN_B(step, 0) = (diagonal - IN_A(step, step)) / diagonal;
        for (int row = step + 1; row < M; row++)
            IN_A(row, step) /= IN_A(step, step) - diagonal;
        IN_A(step, step) = 1;
        for (int column = step + 1; column < N; column++) {
            double complex along = 0;
            for (int row = step; row < M; row++)
                along += conj(IN_A(row, step)) * IN_A(row, column);
            for (int row = step; row < M; row++)
                IN_A(row, column) -= conj(tau) * along * IN_A(row, step);
        }
        IN_A(step, step) = diagonal;
    }
}

static void geqrf(int unused)
{
    (void)unused;
    make_matrices(false);
    CALL_NARROW(geqrfBatched, M, N, batch_at(A), LDA, batch_at(B), &info, BATCH);
    assert_int_equal(info, 0);
    for (int member = 0; member < BATCH; member++)
        reflect(member);
}

static void gels(int has_infos)
{
    make_matrices(true);
    for (int member = 0; member < BATCH; member++)
        make_right_sides(member, CUBLAS_OP_N, M);
    upload_integers();
    CALL_NARROW(gelsBatched, CUBLAS_OP_N, M, N, SIDES, batch_at(A), LDA, batch_at(C), LDC, &info,
                has_infos ? INFOS : NULL, BATCH);
    assert_int_equal(info, 0);
    for (int member = 0; member < BATCH; member++) {
        expect_solutions(member);
        for (int column = 0; column < N; column++)
            accept_from_device(A + member * STRIDE + column * LDA, M);
        for (int column = 0; column < SIDES; column++)
            accept_from_device(C + member * STRIDE + column * LDC + N, M - N);
        integers.infos[member] = has_infos ? 0 : UNTOUCHED;
    }
    assert_integers();
}

static void qr_factors_are_lapacks_and_solve_least_squares(void **state)
{
    (void)state;
    check_everywhere(geqrf, 1);
    check_everywhere(gels, 2);
}

/* Its second column is 0. */
static void a_singular_matrix_is_reported_for_each_member(void **state)
{
    (void)state;
    float *numbers = (float *)words + 64;
    float *const at[] = {numbers, numbers + 4}, **pointers = device_copy_of(at, sizeof at);
    const float *const *inputs = (const float *const *)pointers;
    int *infos = (int *)words;
    device_write(numbers, (float[]){2, 0, 0, 0}, 4 * sizeof(float));
    assert_ok(cudaMemset(infos, 0, 3 * sizeof(int)));
    assert_ok(cudaDeviceSynchronize());
    assert_ok(cublasSgetriBatched(blas, 2, inputs, 2, NULL, pointers + 1, 2, infos, 1));
    assert_ok(cublasSmatinvBatched(blas, 2, inputs, 2, pointers + 1, 2, infos + 1, 1));
    assert_ok(cublasSgelsBatched(blas, CUBLAS_OP_N, 2, 2, 1, pointers, 2, pointers + 1, 2, &info,
                                 infos + 2, 1));
    assert_ok(cudaDeviceSynchronize());
    assert_computed_words(infos, 3, 2);
    device_free(pointers);
}

static void a_bad_argument_is_named_on_the_host(void **state)
{
    (void)state;
    const cublasOperation_t plain = CUBLAS_OP_N;
    const cublasStatus_t invalid = CUBLAS_STATUS_INVALID_VALUE;
    void *a = batch_at(A), *c = batch_at(C);
    assert_int_equal(cublasSgetrsBatched(blas, plain, 2, 1, a, 2, NULL, c, 1, &info, 1), invalid);
    assert_int_equal(info, -8);
    assert_int_equal(cublasSgeqrfBatched(blas, 2, -1, a, 2, c, &info, 1), invalid);
    assert_int_equal(info, -2);
    assert_int_equal(cublasSgelsBatched(blas, plain, 2, 2, 1, a, 1, c, 2, &info, NULL, 1), invalid);
    assert_int_equal(info, -5);
    assert_int_equal(cublasSgelsBatched(blas, plain, 1, 2, 1, a, 2, c, 2, &info, NULL, 1),
                     CUBLAS_STATUS_NOT_SUPPORTED);
    assert_int_equal(info, 0);
    assert_int_equal(cublasSgeqrfBatched(blas, 2, 2, a, 2, c, NULL, 1), invalid);
    assert_int_equal(cublasSmatinvBatched(blas, 33, a, 33, c, 33, INFOS, 1), invalid);
    assert_ok(cudaDeviceSynchronize());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lu_factors_solve_and_invert_with_or_without_pivots),
        cmocka_unit_test(qr_factors_are_lapacks_and_solve_least_squares),
        cmocka_unit_test(a_singular_matrix_is_reported_for_each_member),
        cmocka_unit_test(a_bad_argument_is_named_on_the_host),
    };
    return cmocka_run_group_tests(tests, open_model, close_model);
}
