/* cuBLAS's level 3 and its own matrix routines, against plain loops. */
#include <string.h>

#include "blas_model.h"

enum {
    M = 7,
    N = 5,
    K = 9
};

#define MATRIX_A on_device(A), LDA
#define MATRIX_B on_device(B), LDB
#define MATRIX_C on_device(C), LDC

static void accumulate(int place, int row, int column, double complex sum)
{
    double complex *c = in_matrix(place, LDC, row, column);
    *c = model[ALPHA] * sum + model[BETA] * *c;
}

static void multiply(cublasOperation_t on_a, cublasOperation_t on_b, int batch)
{
    for (int i = 0; i < M * N * batch; i++) {
        int row = i % M, column = i / M % N, shift = i / M / N * STRIDE;
        double complex sum = 0;
        for (int j = 0; j < K; j++)
            sum += in_operand(A + shift, LDA, on_a, row, j) *
                   in_operand(B + shift, LDB, on_b, j, column);
        accumulate(C + shift, row, column, sum);
    }
}

#define PRODUCT on_a, on_b, M, N, K, scalar(ALPHA)
#define SINGLE_PRODUCT PRODUCT, MATRIX_A, MATRIX_B, scalar(BETA), MATRIX_C
#define BY_POINTER \
    PRODUCT, batch_at(A), LDA, batch_at(B), LDB, scalar(BETA), batch_at(C), LDC, BATCH
#define BY_STRIDE PRODUCT, MATRIX_A, STRIDE, MATRIX_B, STRIDE, scalar(BETA), MATRIX_C, STRIDE, BATCH
#define TYPED(place, leading) on_device(place), element_type(), leading
#define BY_TYPE PRODUCT, TYPED(A, LDA), TYPED(B, LDB), scalar(BETA), TYPED(C, LDC)

static void gemm(int which)
{
    cublasOperation_t on_a = which % 3, on_b = (which + which / 3) % 3;
    if (which / 3 == 0)
        CALL(gemm, SINGLE_PRODUCT);
    else if (which / 3 == 1)
        CALL(gemmBatched, BY_POINTER);
    else
        CALL(gemmStridedBatched, BY_STRIDE);
    multiply(on_a, on_b, which / 3 ? BATCH : 1);
}

static void gemm3m(int which)
{
    cublasOperation_t on_a = which % 3, on_b = (which + 1) % 3;
    if (precision == DOUBLE_COMPLEX)
        CALL_ONLY(cublasZgemm3m, SINGLE_PRODUCT);
    else
        CALL_ONLY(cublasCgemm3m, SINGLE_PRODUCT);
    multiply(on_a, on_b, 1);
}

static void other_complex_gemms(int which)
{
    cublasOperation_t on_a = which % 3, on_b = (which + 1) % 3;
    if (which == 0)
        CALL_ONLY(cublasCgemmEx, BY_TYPE);
    else if (which == 1)
        CALL_ONLY(cublasCgemm3mEx, BY_TYPE);
    else if (which == 2)
        CALL_ONLY(cublasCgemm3mBatched, BY_POINTER);
    else
        CALL_ONLY(cublasCgemm3mStridedBatched, BY_STRIDE);
    multiply(on_a, on_b, which < 2 ? 1 : BATCH);
}

static void symm(int which)
{
    cublasSideMode_t side = which % 2;
    struct storage a = {WHOLE, which / 2 % 2, 0};
    bool hermitian = which / 4;
    if (hermitian)
        CALL_HERMITIAN(symm, hemm, side, a.fill, M, N, scalar(ALPHA), MATRIX_A, MATRIX_B,
                       scalar(BETA), MATRIX_C);
    else
        CALL(symm, side, a.fill, M, N, scalar(ALPHA), MATRIX_A, MATRIX_B, scalar(BETA), MATRIX_C);
    for (int i = 0; i < M * N; i++) {
        int row = i % M, column = i / M;
        double complex sum = 0;
        for (int j = 0; j < (side == CUBLAS_SIDE_LEFT ? M : N); j++)
            sum += side == CUBLAS_SIDE_LEFT
                       ? in_symmetric(a, hermitian, row, j) * *in_matrix(B, LDB, j, column)
                       : *in_matrix(B, LDB, row, j) * in_symmetric(a, hermitian, j, column);
        accumulate(C, row, column, sum);
    }
}

static void general_and_symmetric_matrices_multiply(void **state)
{
    (void)state;
    check_everywhere(gemm, 9);
    check_in(SINGLE_COMPLEX, DOUBLE_COMPLEX, gemm3m, 3);
    check_in(SINGLE_COMPLEX, SINGLE_COMPLEX, other_complex_gemms, 4);
    check_everywhere(symm, 8);
}

struct update {
    cublasFillMode_t fill;
    cublasOperation_t op;
    bool hermitian;
};

enum {
    UPDATES = 8
};

static struct update choose_update(int which)
{
    bool hermitian = which / 4 % 2;
    cublasOperation_t transposed = hermitian && is_complex() ? CUBLAS_OP_C : CUBLAS_OP_T;
    return (struct update){which % 2, which / 2 % 2 ? transposed : CUBLAS_OP_N, hermitian};
}

/* C = alpha op(A) op(second)' + mirrored op(B) op(A)' + beta C, in one triangle. */
static void update(struct update u, double complex alpha, int second, double complex mirrored)
{
    for (int i = 0; i < N * N; i++) {
        int row = i % N, column = i / N;
        double complex *c = in_matrix(C, LDC, row, column), sum = 0;
        for (int j = 0; j < K; j++) {
            double complex a = in_operand(A, LDA, u.op, column, j);
            double complex b = second == A ? a : in_operand(B, LDB, u.op, column, j);
            sum += alpha * in_operand(A, LDA, u.op, row, j) * (u.hermitian ? conj(b) : b) +
                   mirrored * in_operand(B, LDB, u.op, row, j) * (u.hermitian ? conj(a) : a);
        }
        sum += (u.hermitian ? creal(model[BETA]) : model[BETA]) * *c;
        if (in_triangle(u.fill, row, column))
            *c = u.hermitian && row == column ? creal(sum) : sum;
    }
}

#define UPDATE u.fill, u.op, N, K, scalar(ALPHA)
#define ONE_FACTOR UPDATE, MATRIX_A, scalar(BETA), MATRIX_C
#define TWO_FACTORS UPDATE, MATRIX_A, MATRIX_B, scalar(BETA), MATRIX_C
#define TYPED_FACTOR UPDATE, TYPED(A, LDA), scalar(BETA), TYPED(C, LDC)

static void syrk(int which)
{
    struct update u = choose_update(which);
    if (u.hermitian)
        CALL_HERMITIAN(syrk, herk, ONE_FACTOR);
    else
        CALL(syrk, ONE_FACTOR);
    update(u, u.hermitian ? creal(model[ALPHA]) : model[ALPHA], A, 0);
}

static void syrk_by_type(int which)
{
    struct update u = choose_update(which);
    if (which < UPDATES && u.hermitian)
        CALL_ONLY(cublasCherkEx, TYPED_FACTOR);
    else if (which < UPDATES)
        CALL_ONLY(cublasCsyrkEx, TYPED_FACTOR);
    else if (u.hermitian)
        CALL_ONLY(cublasCherk3mEx, TYPED_FACTOR);
    else
        CALL_ONLY(cublasCsyrk3mEx, TYPED_FACTOR);
    update(u, u.hermitian ? creal(model[ALPHA]) : model[ALPHA], A, 0);
}

static void syr2k(int which)
{
    struct update u = choose_update(which);
    if (u.hermitian)
        CALL_HERMITIAN(syr2k, her2k, TWO_FACTORS);
    else
        CALL(syr2k, TWO_FACTORS);
    update(u, model[ALPHA], B, u.hermitian ? conj(model[ALPHA]) : model[ALPHA]);
}

/* The product must be symmetric or Hermitian, so B is A with the terms of each sum scaled. */
static void syrkx(int which)
{
    struct update u = choose_update(which);
    for (int i = 0; i < K * K; i++)
        *in_matrix(B, LDB, i % K, i / K) =
            *in_matrix(A, LDA, i % K, i / K) * ((u.op == CUBLAS_OP_N ? i / K : i % K) - 2);
    if (u.hermitian) {
        model[ALPHA] = creal(model[ALPHA]);
        CALL_HERMITIAN(syrkx, herkx, TWO_FACTORS);
    } else {
        CALL(syrkx, TWO_FACTORS);
    }
    update(u, model[ALPHA], B, 0);
}

static void rank_updates_change_one_triangle(void **state)
{
    (void)state;
    check_everywhere(syrk, UPDATES);
    check_in(SINGLE_COMPLEX, SINGLE_COMPLEX, syrk_by_type, 2 * UPDATES);
    check_everywhere(syr2k, UPDATES);
    check_everywhere(syrkx, UPDATES);
}

static double complex triangular_product(cublasSideMode_t side, struct triangle t, int row,
                                         int column)
{
    double complex sum = 0;
    for (int j = 0; j < (side == CUBLAS_SIDE_LEFT ? M : N); j++)
        sum += side == CUBLAS_SIDE_LEFT ? in_triangular(t, row, j) * *in_matrix(B, LDB, j, column)
                                        : *in_matrix(B, LDB, row, j) * in_triangular(t, j, column);
    return sum;
}

static void trmm(int which)
{
    cublasSideMode_t side = which / TRIANGLES;
    struct triangle t = choose_triangle(which, WHOLE, M);
    CALL(trmm, side, t.storage.fill, t.op, t.diagonal, M, N, scalar(ALPHA), MATRIX_A, MATRIX_B,
         MATRIX_C);
    for (int i = 0; i < M * N; i++)
        *in_matrix(C, LDC, i % M, i / M) = model[ALPHA] * triangular_product(side, t, i % M, i / M);
}

/* The right-hand sides, at C, are the triangle times B. A batch has copies of one system. */
static void trsm(int which)
{
    cublasSideMode_t side = which / TRIANGLES;
    struct triangle t = choose_triangle(which, WHOLE, M);
    int batch = which % 5 ? 1 : BATCH;
    for (int i = 0; i < M * N * batch; i++)
        *in_matrix(C + i / (M * N) * STRIDE, LDC, i % M, i / M % N) =
            triangular_product(side, t, i % M, i / M % N);
    for (int i = 1; i < batch; i++)
        memcpy(&model[A + i * STRIDE], &model[A], STRIDE * sizeof *model);
    if (batch == 1)
        CALL(trsm, side, t.storage.fill, t.op, t.diagonal, M, N, scalar(ALPHA), MATRIX_A, MATRIX_C);
    else
        CALL(trsmBatched, side, t.storage.fill, t.op, t.diagonal, M, N, scalar(ALPHA), batch_at(A),
             LDA, batch_at(C), LDC, batch);
    for (int i = 0; i < M * N * batch; i++)
        *in_matrix(C + i / (M * N) * STRIDE, LDC, i % M, i / M % N) =
            model[ALPHA] * *in_matrix(B, LDB, i % M, i / M % N);
}

static void every_kind_of_triangle_multiplies_and_solves(void **state)
{
    (void)state;
    check_everywhere(trmm, 2 * TRIANGLES);
    check_everywhere(trsm, 2 * TRIANGLES);
}

static void geam(int which)
{
    cublasOperation_t on_a = which % 3, on_b = which / 3;
    CALL(geam, on_a, on_b, M, N, scalar(ALPHA), MATRIX_A, scalar(BETA), MATRIX_B, MATRIX_C);
    for (int i = 0; i < M * N; i++)
        *in_matrix(C, LDC, i % M, i / M) = model[ALPHA] * in_operand(A, LDA, on_a, i % M, i / M) +
                                           model[BETA] * in_operand(B, LDB, on_b, i % M, i / M);
}

static void transpose_without_b(int unused)
{
    (void)unused;
    model[BETA] = 0;
    CALL(geam, CUBLAS_OP_T, CUBLAS_OP_N, M, N, scalar(ALPHA), MATRIX_A, scalar(BETA), NULL, LDB,
         MATRIX_C);
    for (int i = 0; i < M * N; i++)
        *in_matrix(C, LDC, i % M, i / M) = model[ALPHA] * *in_matrix(A, LDA, i / M, i % M);
}

static void dgmm(int which)
{
    cublasSideMode_t side = which % 2;
    int increment = which / 2;
    CALL(dgmm, side, M, N, MATRIX_A, on_device(B), increment, MATRIX_C);
    for (int i = 0; i < M * N; i++)
        *in_matrix(C, LDC, i % M, i / M) =
            *in_matrix(A, LDA, i % M, i / M) *
            model[B + increment * (side == CUBLAS_SIDE_LEFT ? i % M : i / M)];
}

static void matrices_are_added_transposed_and_scaled_by_diagonals(void **state)
{
    (void)state;
    check_everywhere(geam, 9);
    check_everywhere(transpose_without_b, 1);
    check_everywhere(dgmm, 6);
}

static void pack(int which)
{
    struct storage packed = {PACKED, which % 2, M};
    bool packs = which / 2;
    if (packs)
        CALL_NARROW(trttp, packed.fill, M, MATRIX_C, on_device(A));
    else
        CALL_NARROW(tpttr, packed.fill, M, on_device(A), MATRIX_C);
    for (int i = 0; i < M * M; i++) {
        double complex *a = in_storage(packed, i % M, i / M), *c = in_matrix(C, LDC, i % M, i / M);
        if (a)
            *(packs ? a : c) = *(packs ? c : a);
    }
}

static void triangles_are_packed_and_unpacked(void **state)
{
    (void)state;
    check_everywhere(pack, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(general_and_symmetric_matrices_multiply),
        cmocka_unit_test(rank_updates_change_one_triangle),
        cmocka_unit_test(every_kind_of_triangle_multiplies_and_solves),
        cmocka_unit_test(matrices_are_added_transposed_and_scaled_by_diagonals),
        cmocka_unit_test(triangles_are_packed_and_unpacked),
    };
    return cmocka_run_group_tests(tests, open_model, close_model);
}
