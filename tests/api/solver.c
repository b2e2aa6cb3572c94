/* cuSOLVER's factorisations, checked by multiplying out, and its handles, queries and refusals. */
#include "solver_model.h"

static struct dense from_cholesky(const void *factor, cublasFillMode_t fill)
{
    struct dense half = triangle(download(factor, N, N), fill);
    return fill == CUBLAS_FILL_MODE_LOWER ? product(half, adjoint(half))
                                          : product(adjoint(half), half);
}

static void check_cholesky(cublasFillMode_t fill)
{
    struct dense a = positive_definite(N), b = arbitrary(N, SIDES);
    void *factor = upload(triangle(a, fill)), *x = upload(b);
    MEASURE(potrf, fill, N, factor, LD, &lwork);
    CALL(potrf, fill, N, factor, LD, work, lwork, info);
    assert_near(from_cholesky(factor, fill), a);
    CALL(potrs, fill, N, SIDES, factor, LD, x, LD, info);
    assert_near(product(a, download(x, N, SIDES)), b);
    MEASURE(potri, fill, N, factor, LD, &lwork);
    CALL(potri, fill, N, factor, LD, work, lwork, info);
    struct dense half = download(factor, N, N), inverse = adjoint(half);
    for (int column = 0; column < N; column++)
        for (int row = 0; row < N; row++)
            inverse.at[column][row] += row == column ? 0 : half.at[column][row];
    assert_near(product(a, inverse), identity(N));

    factor = upload(a), x = upload(b);
    CALL_GENERIC(potrf, NULL, fill, N, type, factor, LD, type);
    assert_ok(cusolverDnXpotrs(solver, NULL, fill, N, SIDES, type, factor, LD, type, x, LD, info));
    assert_near(product(a, download(x, N, SIDES)), b);
    half = triangle(download(factor, N, N), fill);
    CALL_GENERIC(trtri, fill, CUBLAS_DIAG_NON_UNIT, N, type, factor, LD);
    assert_near(product(half, triangle(download(factor, N, N), fill)), identity(N));
    assert_info(0, 0);
}

static void cholesky_factors_solve_and_invert(void **state)
{
    (void)state;
    in_every_type(check_cholesky);
}

static void check_batched_cholesky(cublasFillMode_t fill)
{
    struct dense a = positive_definite(N), indefinite = identity(N), b = arbitrary(N, 1);
    indefinite.at[2][2] = -1;
    void *factor = upload(a), *x = upload(b), *twice = upload(b);
    void *list = list_of(factor, upload(indefinite));
    CALL(potrfBatched, fill, N, list, LD, info, 2);
    assert_near(from_cholesky(factor, fill), a);
    assert_info(0, 0);
    assert_info(1, 3);
    list = list_of(factor, factor);
    void *sides = list_of(x, twice);
    CALL(potrsBatched, fill, N, 1, list, LD, sides, LD, info, 2);
    assert_near(product(a, download(x, N, 1)), b);
    assert_near(product(a, download(twice, N, 1)), b);
    assert_info(1, 3);
}

static void a_batch_reports_each_member_that_is_not_positive(void **state)
{
    (void)state;
    in_every_type(check_batched_cholesky);
}

static void check_lu(cublasFillMode_t fill)
{
    cublasOperation_t op = fill == CUBLAS_FILL_MODE_LOWER ? CUBLAS_OP_N : CUBLAS_OP_C;
    struct dense a = arbitrary(N, N), b = arbitrary(N, SIDES), applied = op ? adjoint(a) : a;
    void *factors = upload(a), *x = upload(b);
    MEASURE(getrf, N, N, factors, LD, &lwork);
    CALL(getrf, N, N, factors, LD, work, pivots, info);
    assert_computed(device_word(pivots), 2);
    CALL(getrs, op, N, SIDES, factors, LD, pivots, x, LD, info);
    assert_near(product(applied, download(x, N, SIDES)), b);

    factors = upload(a), x = upload(b);
    assert_ok(cusolverDnXgetrf_bufferSize(solver, NULL, N, N, type, factors, LD, type,
                                          &device_bytes, &host_bytes));
    assert_int_equal(host_bytes, 0);
    int64_t *wide = room();
    assert_ok(cusolverDnXgetrf(solver, NULL, N, N, type, factors, LD, wide, type, work,
                               device_bytes, NULL, 0, info));
    assert_ok(
        cusolverDnXgetrs(solver, NULL, op, N, SIDES, type, factors, LD, wide, type, x, LD, info));
    assert_near(product(applied, download(x, N, SIDES)), b);

    a = positive_definite(N), factors = upload(a), x = upload(b);
    CALL(getrf, N, N, factors, LD, work, NULL, info);
    CALL(getrs, op, N, SIDES, factors, LD, NULL, x, LD, info);
    assert_near(product(a, download(x, N, SIDES)), b);
    factors = room();
    CALL(getrf, M, N, factors, LD, work, pivots, info);
    assert_info(0, 1);
}

static void lu_factors_solve_with_or_without_pivots(void **state)
{
    (void)state;
    in_every_type(check_lu);
}

/* With nothing on the diagonal, it needs blocks of two. */
static void check_ldl(cublasFillMode_t fill)
{
    struct dense a = arbitrary(N, N), b = arbitrary(N, SIDES);
    for (int column = 0; column < N; column++)
        for (int row = 0; row <= column; row++)
            a.at[column][row] = row == column ? 0 : a.at[row][column];
    void *factors = upload(a), *x = upload(b);
    MEASURE(sytrf, N, factors, LD, &lwork);
    CALL(sytrf, fill, N, factors, LD, pivots, work, lwork, info);
    int narrow[N];
    int64_t wide[N];
    device_read(narrow, pivots, sizeof narrow);
    for (int i = 0; i < N; i++)
        wide[i] = kernels_run() ? narrow[i] : i + 1;
    device_write(pivots, wide, sizeof wide);
    CALL_GENERIC(sytrs, fill, N, SIDES, type, factors, LD, (int64_t *)pivots, type, x, LD);
    assert_near(product(a, download(x, N, SIDES)), b);
}

static void symmetric_factors_solve(void **state)
{
    (void)state;
    in_every_type(check_ldl);
}

static void check_qr(cublasFillMode_t fill)
{
    struct dense a = arbitrary(M, N);
    void *factors = upload(a), *tau = room(), *turned = upload(a);
    if (fill == CUBLAS_FILL_MODE_LOWER) {
        MEASURE(geqrf, M, N, factors, LD, &lwork);
        CALL(geqrf, M, N, factors, LD, tau, work, lwork, info);
    } else {
        CALL_GENERIC(geqrf, NULL, M, N, type, factors, LD, type, tau, type);
    }
    struct dense r = triangle(download(factors, N, N), CUBLAS_FILL_MODE_UPPER);
    cublasOperation_t op = type == real_type ? CUBLAS_OP_T : CUBLAS_OP_C;
    cublasSideMode_t left = CUBLAS_SIDE_LEFT;
    MEASURE_AS(ormqr, unmqr, left, op, M, N, N, factors, LD, tau, turned, LD, &lwork);
    CALL_AS(ormqr, unmqr, left, op, M, N, N, factors, LD, tau, turned, LD, work, lwork, info);
    assert_near(download(turned, N, N), r);
    MEASURE_AS(orgqr, ungqr, M, N, N, factors, LD, tau, &lwork);
    CALL_AS(orgqr, ungqr, M, N, N, factors, LD, tau, work, lwork, info);
    assert_orthonormal(download(factors, M, N));
    assert_near(product(download(factors, M, N), r), a);
}

static void reflectors_are_applied_and_multiplied_out(void **state)
{
    (void)state;
    in_every_type(check_qr);
}

static void a_factorisation_is_captured_and_one_that_waits_is_not(void **state)
{
    (void)state;
    struct dense a = positive_definite(N);
    void *factor = upload(a), *values = room();
    assert_ok(cusolverDnSetStream(solver, stream));
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    MEASURE(potrf, CUBLAS_FILL_MODE_LOWER, N, factor, LD, &lwork);
    CALL(potrf, CUBLAS_FILL_MODE_LOWER, N, factor, LD, work, lwork, info);
    cudaGraphExec_t executable = finish_capture(stream);
    assert_near(download(factor, N, N), a);
    run_graph(executable);
    assert_near(from_cholesky(factor, CUBLAS_FILL_MODE_LOWER), a);
    assert_ok(cudaGraphExecDestroy(executable));

    cudaGraph_t graph;
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_int_equal(cusolverDnSsyevd(solver, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, N,
                                      factor, LD, values, work, MEBIBYTE, info),
                     CUSOLVER_STATUS_INTERNAL_ERROR);
    assert_fails(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
    assert_ok(cusolverDnSetStream(solver, NULL));
}

static void modes_are_kept_and_checked(void **state)
{
    (void)state;
    cusolverDeterministicMode_t mode;
    assert_ok(cusolverDnGetDeterministicMode(solver, &mode));
    assert_int_equal(mode, CUSOLVER_DETERMINISTIC_RESULTS);
    assert_ok(cusolverDnSetDeterministicMode(solver, CUSOLVER_ALLOW_NON_DETERMINISTIC_RESULTS));
    assert_ok(cusolverDnSetMathMode(solver, CUSOLVER_FP32_EMULATED_BF16X9_MATH));
    assert_int_equal(cusolverDnSetMathMode(solver, 3), CUSOLVER_STATUS_INVALID_VALUE);
    check_qr(CUBLAS_FILL_MODE_LOWER);
    observe(lwork);
    assert_ok(cusolverDnGetDeterministicMode(solver, &mode));
    assert_int_equal(mode, CUSOLVER_ALLOW_NON_DETERMINISTIC_RESULTS);
    assert_ok(cusolverDnSetDeterministicMode(solver, CUSOLVER_DETERMINISTIC_RESULTS));
    assert_ok(cusolverDnSetMathMode(solver, CUSOLVER_DEFAULT_MATH));

    cusolverDnParams_t params;
    assert_ok(cusolverDnCreateParams(&params));
    assert_ok(cusolverDnSetAdvOptions(params, CUSOLVERDN_POTRF, CUSOLVER_ALG_1));
    assert_int_equal(cusolverDnSetAdvOptions(params, CUSOLVERDN_GETRF, 3),
                     CUSOLVER_STATUS_INVALID_VALUE);
    struct dense a = positive_definite(N);
    void *factor = upload(a);
    CALL_GENERIC(potrf, params, CUBLAS_FILL_MODE_LOWER, N, type, factor, LD, type);
    assert_near(from_cholesky(factor, CUBLAS_FILL_MODE_LOWER), a);
    assert_ok(cusolverDnDestroyParams(params));
}

static void bad_arguments_are_refused_at_the_call(void **state)
{
    (void)state;
    const cusolverStatus_t invalid = CUSOLVER_STATUS_INVALID_VALUE;
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    void *a = upload(identity(N)), *list = list_of(a, a);
    assert_int_equal(cusolverDnSpotrf_bufferSize(solver, 2, N, a, LD, &lwork), invalid);
    assert_ok(cusolverDnSpotrf(solver, lower, 0, a, 1, work, 0, info));
    assert_int_equal(cusolverDnSpotrf(solver, lower, 0, a, 0, work, 0, info), invalid);
    /* For these, NVIDIA's library also launches a kernel to set the info, and vgpu does not. */
    if (kernels_run()) {
        assert_int_equal(cusolverDnSpotrf(solver, lower, -1, a, LD, work, 99, info), invalid);
        assert_int_equal(cusolverDnSpotrf(solver, lower, N, a, N - 1, work, 99, info), invalid);
        assert_int_equal(cusolverDnSgetrs(solver, 3, N, 1, a, LD, pivots, a, LD, info), invalid);
        assert_int_equal(cusolverDnSorgqr(solver, N, M, 1, a, LD, a, work, MEBIBYTE, info),
                         invalid);
    }
    assert_int_equal(cusolverDnSpotrsBatched(solver, lower, N, 2, list, LD, list, LD, info, 2),
                     invalid);
    assert_int_equal(cusolverDnSormqr(solver, CUBLAS_SIDE_LEFT, CUBLAS_OP_C, N, N, N, a, LD, a, a,
                                      LD, work, MEBIBYTE, info),
                     invalid);
    assert_ok(cudaDeviceSynchronize());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cholesky_factors_solve_and_invert),
        cmocka_unit_test(a_batch_reports_each_member_that_is_not_positive),
        cmocka_unit_test(lu_factors_solve_with_or_without_pivots),
        cmocka_unit_test(symmetric_factors_solve),
        cmocka_unit_test(reflectors_are_applied_and_multiplied_out),
        cmocka_unit_test(modes_are_kept_and_checked),
        cmocka_unit_test(bad_arguments_are_refused_at_the_call),
        /* Last, as NVIDIA's library fails the call after one that a capture has refused. */
        cmocka_unit_test(a_factorisation_is_captured_and_one_that_waits_is_not),
    };
    return run_tests_of_spectra() + cmocka_run_group_tests(tests, open_solver, close_solver);
}
