/* cuSOLVER's eigenvalues and singular values, checked by multiplying out. */
#include <math.h>
#include <pthread.h>

#include "solver_model.h"

#define VECTORS CUSOLVER_EIG_MODE_VECTOR

static syevjInfo_t syevj;
static gesvdjInfo_t gesvdj;

static size_t size_in(cudaDataType of, size_t count)
{
    return count * (of == CUDA_R_32F ? 4 : of == CUDA_C_64F ? 16 : 8);
}

/* A batch is two of these, with no gap between them. */
static void *upload_pair(struct dense first, struct dense second)
{
    char *pair = upload(first);
    room();
    size_t size = size_in(type, (size_t)LD * first.columns);
    assert_ok(cudaMemcpy(pair + size, upload(second), size, cudaMemcpyDeviceToDevice));
    return pair;
}

static void *after(void *first, cudaDataType of, size_t count)
{
    return (char *)first + size_in(of, count);
}

static struct dense values_at(const void *values, int count, int direction)
{
    struct dense found = download_as(real_type, values, count, 1);
    for (int i = 1; i < count; i++)
        assert_computed(direction * creal(found.at[0][i] - found.at[0][i - 1]) >= 0, true);
    return diagonal_of(found);
}

static void assert_eigenpairs(struct dense a, struct dense b, void *vectors, void *values)
{
    struct dense v = download(vectors, N, N);
    assert_near(product(a, v), product(product(b, v), values_at(values, N, 1)));
    assert_near(product(adjoint(v), product(b, v)), identity(N));
    assert_info(0, 0);
}

static void check_hermitian(cublasFillMode_t fill)
{
    struct dense a = positive_definite(N), other = positive_definite(N), one = identity(N);
    void *v = upload(triangle(a, fill)), *w = room();
    MEASURE_AS(syevd, heevd, VECTORS, fill, N, v, LD, w, &lwork);
    CALL_AS(syevd, heevd, VECTORS, fill, N, v, LD, w, work, lwork, info);
    assert_eigenpairs(a, one, v, w);

    v = upload(a), w = room();
    CALL_GENERIC(syevd, NULL, VECTORS, fill, N, type, v, LD, real_type, w, type);
    assert_eigenpairs(a, one, v, w);

    int sweeps = UNTOUCHED;
    v = upload(a), w = room();
    MEASURE_AS(syevj, heevj, VECTORS, fill, N, v, LD, w, &lwork, syevj);
    CALL_AS(syevj, heevj, VECTORS, fill, N, v, LD, w, work, lwork, info, syevj);
    assert_eigenpairs(a, one, v, w);
    assert_ok(cusolverDnXsyevjGetSweeps(solver, syevj, &sweeps));
    assert_in_range(sweeps, 0, 20);
    observe(sweeps);

    v = upload_pair(other, a), w = room();
    MEASURE_AS(syevjBatched, heevjBatched, VECTORS, fill, N, v, LD, w, &lwork, syevj, 2);
    CALL_AS(syevjBatched, heevjBatched, VECTORS, fill, N, v, LD, w, work, lwork, info, syevj, 2);
    assert_eigenpairs(a, one, after(v, type, (size_t)LD * N), after(w, real_type, N));
    assert_int_equal(cusolverDnXsyevjGetSweeps(solver, syevj, &sweeps),
                     CUSOLVER_STATUS_NOT_SUPPORTED);

    v = upload_pair(other, a), w = room();
    assert_ok(cusolverDnXsyevBatched_bufferSize(solver, NULL, VECTORS, fill, N, type, v, LD,
                                                real_type, w, type, &device_bytes, &host_bytes, 2));
    assert_ok(cusolverDnXsyevBatched(solver, NULL, VECTORS, fill, N, type, v, LD, real_type, w,
                                     type, work, device_bytes, NULL, host_bytes, info, 2));
    assert_eigenpairs(a, one, after(v, type, (size_t)LD * N), after(w, real_type, N));
    assert_info(1, 0);

    void *b = upload(other);
    v = upload(a), w = room();
    MEASURE_AS(sygvd, hegvd, CUSOLVER_EIG_TYPE_1, VECTORS, fill, N, v, LD, b, LD, w, &lwork);
    CALL_AS(sygvd, hegvd, CUSOLVER_EIG_TYPE_1, VECTORS, fill, N, v, LD, b, LD, w, work, lwork,
            info);
    assert_eigenpairs(a, other, v, w);
}

static void hermitian_eigenvalues_ascend_by_every_method(void **state)
{
    (void)state;
    assert_ok(cusolverDnCreateSyevjInfo(&syevj));
    assert_ok(cusolverDnXsyevjSetMaxSweeps(syevj, 20));
    assert_ok(cusolverDnXsyevjSetSortEig(syevj, 1));
    in_every_type(check_hermitian);
    assert_ok(cusolverDnDestroySyevjInfo(syevj));
}

static void check_reductions(cublasFillMode_t fill)
{
    struct dense a = positive_definite(N);
    void *q = upload(a), *d = room(), *e = room(), *tau = room(), *more = room();
    MEASURE_AS(sytrd, hetrd, fill, N, q, LD, d, e, tau, &lwork);
    CALL_AS(sytrd, hetrd, fill, N, q, LD, d, e, tau, work, lwork, info);
    MEASURE_AS(orgtr, ungtr, fill, N, q, LD, tau, &lwork);
    CALL_AS(orgtr, ungtr, fill, N, q, LD, tau, work, lwork, info);
    struct dense t = values_at(d, N, 0), beside = download_as(real_type, e, N - 1, 1);
    for (int i = 0; i < N - 1; i++)
        t.at[i][i + 1] = t.at[i + 1][i] = beside.at[0][i];
    assert_near(product(a, download(q, N, N)), product(download(q, N, N), t));

    /* Reflections keep the sum of the squares. */
    a = arbitrary(M, N), q = upload(a);
    MEASURE(gebrd, M, N, &lwork);
    CALL(gebrd, M, N, q, LD, d, e, tau, more, work, lwork, info);
    t = download_as(real_type, d, N, 1), beside = download_as(real_type, e, N - 1, 1);
    struct dense squares = product(adjoint(a), a), rest = product(adjoint(t), t);
    rest.at[0][0] *= -1;
    for (int i = 0; i < N; i++)
        rest.at[0][0] += squares.at[i][i];
    assert_near(product(adjoint(beside), beside), rest);
}

static void matrices_are_reduced_to_few_diagonals(void **state)
{
    (void)state;
    in_every_type(check_reductions);
}

/* A real matrix's conjugate vectors are stored as one real column and one imaginary. */
static void check_general(cublasFillMode_t fill)
{
    cudaDataType both = real_type == CUDA_R_32F ? CUDA_C_32F : CUDA_C_64F;
    cudaDataType w_type = fill == CUBLAS_FILL_MODE_LOWER ? both : type;
    struct dense a = arbitrary(N, N);
    void *given = upload(a), *w = room(), *vectors = room();
    cusolverDnParams_t params;
    assert_ok(cusolverDnCreateParams(&params));
    CALL_GENERIC(geev, params, CUSOLVER_EIG_MODE_NOVECTOR, VECTORS, N, type, given, LD, w_type, w,
                 type, NULL, 1, type, vectors, LD, type);
    assert_ok(cusolverDnDestroyParams(params));
    struct dense values = download_as(w_type, w, N, 1), v = download(vectors, N, N);
    for (int i = 0; w_type != both && i < N; i++)
        values.at[0][i] += I * download(after(w, type, N), N, 1).at[0][i];
    for (int i = 0; type != both && i < N - 1; i++)
        for (int row = 0; cimag(values.at[0][i]) > 0 && row < N; row++)
            v.at[i + 1][row] = conj(v.at[i][row] += I * v.at[i + 1][row]);
    assert_near(product(a, v), product(v, diagonal_of(values)));
    v.columns = 1;
    assert_orthonormal(v);
}

static void general_eigenvalues_come_in_either_layout(void **state)
{
    (void)state;
    in_every_type(check_general);
}

static void assert_singular(struct dense a, void *u, void *s, struct dense v)
{
    struct dense left = download(u, a.rows, N);
    assert_near(product(product(left, values_at(s, N, -1)), adjoint(v)), a);
    assert_orthonormal(left);
    assert_orthonormal(v);
    assert_info(0, 0);
}

static void check_singular(cublasFillMode_t fill)
{
    int is_thin = fill == CUBLAS_FILL_MODE_LOWER;
    signed char job = is_thin ? 'S' : 'A';
    struct dense a = arbitrary(M, N);
    void *given = upload(a), *u = room(), *s = room(), *v = room();
    MEASURE(gesvd, M, N, &lwork);
    CALL(gesvd, job, job, M, N, given, LD, s, u, LD, v, LD, work, lwork, NULL, info);
    assert_singular(a, u, s, adjoint(download(v, N, N)));
    assert_orthonormal(download(u, M, is_thin ? N : M));

    void *alone = room();
    given = upload(a);
    CALL_GENERIC(gesvd, NULL, 'N', 'N', M, N, type, given, LD, real_type, alone, type, NULL, 1,
                 type, NULL, 1, type);
    assert_near(values_at(alone, N, -1), values_at(s, N, -1));

    a = arbitrary(is_thin ? M : N, is_thin ? N : M), given = upload(a);
    MEASURE(gesvdj, VECTORS, is_thin, a.rows, a.columns, given, LD, s, u, LD, v, LD, &lwork,
            gesvdj);
    CALL(gesvdj, VECTORS, is_thin, a.rows, a.columns, given, LD, s, u, LD, v, LD, work, lwork, info,
         gesvdj);
    assert_singular(a, u, s, download(v, a.columns, N));

    a = arbitrary(M, N), given = upload_pair(arbitrary(M, N), a);
    u = room(), room(), v = room(), room();
    void *kept = upload_pair(arbitrary(M, N), a), *second_s = after(s, real_type, N);
    void *second_u = after(u, type, (size_t)LD * M), *second_v = after(v, type, (size_t)LD * N);
    MEASURE(gesvdjBatched, VECTORS, M, N, given, LD, s, u, LD, v, LD, &lwork, gesvdj, 2);
    CALL(gesvdjBatched, VECTORS, M, N, given, LD, s, u, LD, v, LD, work, lwork, info, gesvdj, 2);
    assert_singular(a, second_u, second_s, download(second_v, N, N));

    /* What is left out is the smallest. */
    struct dense errors = identity(1),
                 smallest = download_as(real_type, after(second_s, real_type, N - 1), 1, 1);
    const long long tall = (long long)LD * M, square = (long long)LD * N;
    double norms[2] = {UNTOUCHED, UNTOUCHED};
    MEASURE(gesvdaStridedBatched, VECTORS, N - 1, M, N, kept, LD, square, s, N, u, LD, tall, v, LD,
            square, &lwork, 2);
    CALL(gesvdaStridedBatched, VECTORS, N - 1, M, N, kept, LD, square, s, N, u, LD, tall, v, LD,
         square, work, lwork, info, norms, 2);
    assert_near(product(a, download(second_v, N, N - 1)),
                product(download(second_u, M, N - 1), values_at(second_s, N - 1, -1)));
    errors.at[0][0] = norms[1];
    assert_near(errors, smallest);
}

static void singular_values_descend_by_every_method(void **state)
{
    (void)state;
    assert_ok(cusolverDnCreateGesvdjInfo(&gesvdj));
    assert_ok(cusolverDnXgesvdjSetTolerance(gesvdj, 1e-14));
    assert_ok(cusolverDnXgesvdjSetMaxSweeps(gesvdj, 20));
    in_every_type(check_singular);
    void *a = room();
    assert_int_equal(cusolverDnSgesvd(solver, 'A', 'A', N, M, a, LD, a, a, LD, a, LD, work,
                                      MEBIBYTE, NULL, info),
                     CUSOLVER_STATUS_INVALID_VALUE);
    assert_int_equal(cusolverDnSgesvdjBatched(solver, VECTORS, 33, 1, a, 33, a, a, 33, a, 1, work,
                                              MEBIBYTE, info, gesvdj, 1),
                     CUSOLVER_STATUS_INVALID_VALUE);
    assert_ok(cusolverDnDestroyGesvdjInfo(gesvdj));
}

static void a_polar_decomposition_gives_singular_values_too(void **state)
{
    (void)state;
    struct dense a = arbitrary(M, N);
    void *given = upload(a), *u = room(), *s = room(), *v = room();
    double shift = UNTOUCHED;
    assert_ok(cusolverDnXgesvdp_bufferSize(solver, NULL, VECTORS, 1, M, N, type, given, LD, type, s,
                                           type, u, LD, type, v, LD, type, &device_bytes,
                                           &host_bytes));
    assert_ok(cusolverDnXgesvdp(solver, NULL, VECTORS, 1, M, N, type, given, LD, type, s, type, u,
                                LD, type, v, LD, type, work, device_bytes, NULL, host_bytes, info,
                                &shift));
    assert_singular(a, u, s, download(v, N, N));
    assert_true(shift >= 0);
}

/* The software device has no ranges. */
static void a_range_of_eigenvalues_is_counted_on_the_host(void **state)
{
    (void)state;
    void *a = upload(positive_definite(N)), *w = room();
    float lowest = 0, highest = 1;
    int64_t found = UNTOUCHED;
    cusolverStatus_t status = cusolverDnXsyevdx(
        solver, NULL, VECTORS, CUSOLVER_EIG_RANGE_I, CUBLAS_FILL_MODE_LOWER, N, type, a, LD,
        &lowest, &highest, 2, 4, &found, type, w, type, work, MEBIBYTE, NULL, 0, info);
    assert_true(status ? status == CUSOLVER_STATUS_NOT_SUPPORTED && kernels_run() : found == 3);
}

static void a_matrix_that_is_not_finite_has_no_eigenvalues(void **state)
{
    (void)state;
    struct dense a = identity(N);
    a.at[0][0] = NAN;
    void *given = upload(a), *w = room();
    CALL_AS(syevd, heevd, VECTORS, CUBLAS_FILL_MODE_LOWER, N, given, LD, w, work, MEBIBYTE, info);
    assert_computed(device_word(info) || isnan(creal(download(w, 1, 1).at[0][0])), true);
}

static void *open_after_other_work(void *unused)
{
    gate_await_arrival(&gate);
    stall(NULL);
    if (!cudaMemsetAsync(words, 1, 4, other_stream) && !cudaStreamSynchronize(other_stream))
        gate.open = true;
    return unused;
}

/* The library waits for its stream, and that for another thread, which needs the device first. */
static void a_routine_that_waits_holds_up_no_other_thread(void **state)
{
    (void)state;
    struct dense a = positive_definite(N);
    static float host[LD][LD];
    device_read(host, upload(a), sizeof host);
    void *v = room(), *w = room();
    assert_ok(cudaHostRegister(host, sizeof host, 0));
    assert_ok(cusolverDnSetStream(solver, stream));
    MEASURE_AS(syevd, heevd, VECTORS, CUBLAS_FILL_MODE_LOWER, N, v, LD, w, &lwork);
    /* The library loads its kernels now, as that may wait for the whole device. */
    CALL_AS(syevd, heevd, VECTORS, CUBLAS_FILL_MODE_LOWER, N, v, LD, w, work, lwork, info);
    pthread_t other;
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(pthread_create(&other, NULL, open_after_other_work, NULL));
    assert_ok(cudaMemcpyAsync(v, host, sizeof host, cudaMemcpyHostToDevice, stream));
    CALL_AS(syevd, heevd, VECTORS, CUBLAS_FILL_MODE_LOWER, N, v, LD, w, work, lwork, info);
    assert_ok(cudaStreamSynchronize(stream));
    assert_ok(pthread_join(other, NULL));
    assert_false(gate.gave_way);
    assert_eigenpairs(a, identity(N), v, w);
    assert_ok(cusolverDnSetStream(solver, NULL));
    assert_ok(cudaHostUnregister(host));
}

int run_tests_of_spectra(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hermitian_eigenvalues_ascend_by_every_method),
        cmocka_unit_test(matrices_are_reduced_to_few_diagonals),
        cmocka_unit_test(general_eigenvalues_come_in_either_layout),
        cmocka_unit_test(singular_values_descend_by_every_method),
        cmocka_unit_test(a_polar_decomposition_gives_singular_values_too),
        cmocka_unit_test(a_range_of_eigenvalues_is_counted_on_the_host),
        cmocka_unit_test(a_matrix_that_is_not_finite_has_no_eigenvalues),
        cmocka_unit_test(a_routine_that_waits_holds_up_no_other_thread),
    };
    return cmocka_run_group_tests(tests, open_solver, close_solver);
}
