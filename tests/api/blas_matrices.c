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

static void gemm(int which)
{
    cublasOperation_t on_a = which % 3, on_b = (which + which / 3) % 3;
    if (which / 3 == 0)
        CALL(gemm, on_a, on_b, M, N, K, scalar(ALPHA), MATRIX_A, MATRIX_B, scalar(BETA), MATRIX_C);
    else if (which / 3 == 1)
        CALL(gemmBatched, on_a, on_b, M, N, K, scalar(ALPHA), batch_at(A), LDA, batch_at(B), LDB,
             scalar(BETA), batch_at(C), LDC, BATCH);
    else
        CALL(gemmStridedBatched, on_a, on_b, M, N, K, scalar(ALPHA), MATRIX_A, STRIDE, MATRIX_B,
             STRIDE, scalar(BETA), MATRIX_C, STRIDE, BATCH);
    for (int i = 0; i < M * N * (which / 3 ? BATCH : 1); i++) {
        int row = i % M, column = i / M % N, shift = i / M / N * STRIDE;
        double complex sum = 0;
        for (int j = 0; j < K; j++)
            sum += in_operand(A + shift, LDA, on_a, row, j) *
                   in_operand(B + shift, LDB, on_b, j, column);
        accumulate(C + shift, row, column, sum);
    }
}

static void symm(int which)
{
    cublasSideMode_t side = which % 2;
    cublasFillMode_t fill = which / 2;
    CALL(symm, side, fill, M, N, scalar(ALPHA), MATRIX_A, MATRIX_B, scalar(BETA), MATRIX_C);
    for (int i = 0; i < M * N; i++) {
        int row = i % M, column = i / M;
        double complex sum = 0;
        for (int j = 0; j < (side == CUBLAS_SIDE_LEFT ? M : N); j++)
            sum += side == CUBLAS_SIDE_LEFT
                       ? in_symmetric(fill, row, j) * *in_matrix(B, LDB, j, column)
                       : *in_matrix(B, LDB, row, j) * in_symmetric(fill, j, column);
        accumulate(C, row, column, sum);
    }
}

static void general_and_symmetric_matrices_multiply(void **state)
{
    (void)state;
    check_everywhere(gemm, 9);
    check_everywhere(symm, 4);
}

static void rank_update(int which)
{
    cublasFillMode_t fill = which % 2;
    cublasOperation_t op = which / 2 % 2;
    bool has_b = which / 4;
    if (has_b)
        CALL(syr2k, fill, op, N, K, scalar(ALPHA), MATRIX_A, MATRIX_B, scalar(BETA), MATRIX_C);
    else
        CALL(syrk, fill, op, N, K, scalar(ALPHA), MATRIX_A, scalar(BETA), MATRIX_C);
    for (int i = 0; i < N * N; i++) {
        int row = i % N, column = i / N;
        double complex sum = 0;
        for (int j = 0; j < K; j++) {
            double complex of_row = in_operand(A, LDA, op, row, j),
                           of_column = in_operand(A, LDA, op, column, j);
            sum += has_b ? of_row * in_operand(B, LDB, op, column, j) +
                               of_column * in_operand(B, LDB, op, row, j)
                         : of_row * of_column;
        }
        if (in_triangle(fill, row, column))
            accumulate(C, row, column, sum);
    }
}

static void rank_updates_change_one_triangle(void **state)
{
    (void)state;
    check_everywhere(rank_update, 8);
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
    struct triangle t = choose_triangle(which);
    CALL(trmm, side, t.fill, t.op, t.diagonal, M, N, scalar(ALPHA), MATRIX_A, MATRIX_B, MATRIX_C);
    for (int i = 0; i < M * N; i++)
        *in_matrix(C, LDC, i % M, i / M) = model[ALPHA] * triangular_product(side, t, i % M, i / M);
}

/* The right-hand sides, at C, are the triangle times B. A batch has copies of one system. */
static void trsm(int which)
{
    cublasSideMode_t side = which / TRIANGLES;
    struct triangle t = choose_triangle(which);
    int batch = which % 5 ? 1 : BATCH;
    for (int i = 0; i < M * N * batch; i++)
        *in_matrix(C + i / (M * N) * STRIDE, LDC, i % M, i / M % N) =
            triangular_product(side, t, i % M, i / M % N);
    for (int i = 1; i < batch; i++)
        memcpy(&model[A + i * STRIDE], &model[A], STRIDE * sizeof *model);
    if (batch == 1)
        CALL(trsm, side, t.fill, t.op, t.diagonal, M, N, scalar(ALPHA), MATRIX_A, MATRIX_C);
    else
        CALL(trsmBatched, side, t.fill, t.op, t.diagonal, M, N, scalar(ALPHA), batch_at(A), LDA,
             batch_at(C), LDC, batch);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(general_and_symmetric_matrices_multiply),
        cmocka_unit_test(rank_updates_change_one_triangle),
        cmocka_unit_test(every_kind_of_triangle_multiplies_and_solves),
        cmocka_unit_test(matrices_are_added_transposed_and_scaled_by_diagonals),
    };
    return cmocka_run_group_tests(tests, open_model, close_model);
}
