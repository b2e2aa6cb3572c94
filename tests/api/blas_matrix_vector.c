/* cuBLAS's level 2, against plain loops. The matrix is at A, x is at B, and y is at C. */
#include "blas_model.h"

enum {
    M = 7,
    N = 5,
    INCX = -2,
    INCY = 3,
};

#define MATRIX on_device(A), LDA
#define VECTOR_X on_device(B), INCX
#define VECTOR_Y on_device(C), INCY
#define X(i) (*in_vector(B, N, INCX, i))
#define Y(i) (*in_vector(C, N, INCY, i))

static void multiply(cublasOperation_t op, int batch)
{
    int rows = op == CUBLAS_OP_N ? M : N, columns = M + N - rows;
    for (int i = 0; i < rows * batch; i++) {
        int row = i % rows, shift = i / rows * STRIDE;
        double complex sum = 0, *y = in_vector(C + shift, rows, INCY, row);
        for (int j = 0; j < columns; j++)
            sum += in_operand(A + shift, LDA, op, row, j) * *in_vector(B + shift, columns, INCX, j);
        *y = model[ALPHA] * sum + model[BETA] * *y;
    }
}

static void gemv(int which)
{
    cublasOperation_t op = which % 3;
    if (which / 3 == 0)
        CALL(gemv, op, M, N, scalar(ALPHA), MATRIX, VECTOR_X, scalar(BETA), VECTOR_Y);
    else if (which / 3 == 1)
        CALL(gemvBatched, op, M, N, scalar(ALPHA), batch_at(A), LDA, batch_at(B), INCX,
             scalar(BETA), batch_at(C), INCY, BATCH);
    else
        CALL(gemvStridedBatched, op, M, N, scalar(ALPHA), MATRIX, STRIDE, VECTOR_X, STRIDE,
             scalar(BETA), VECTOR_Y, STRIDE, BATCH);
    multiply(op, which / 3 ? BATCH : 1);
}

/* The whole matrix is at A, for the model, and its band after that. */
static void gbmv(int op)
{
    const int below = 3, above = 1, band = A + STRIDE;
    for (int i = 0; i < M * N; i++) {
        int row = i % M, column = i / M;
        if (row - column > below || column - row > above)
            *in_matrix(A, LDA, row, column) = 0;
        else
            *in_matrix(band, LDA, above + row - column, column) = *in_matrix(A, LDA, row, column);
    }
    CALL(gbmv, op, M, N, below, above, scalar(ALPHA), on_device(band), LDA, VECTOR_X, scalar(BETA),
         VECTOR_Y);
    multiply(op, 1);
}

/* Only a whole complex matrix can be symmetric and not Hermitian, which is the last case. */
enum {
    SYMMETRIES = 8
};

static struct storage choose_storage(int which)
{
    return (struct storage){which / 2 % 3, which % 2, N};
}

static bool is_hermitian(int which)
{
    return which < SYMMETRIES - 2;
}

static void symv(int which)
{
    struct storage a = choose_storage(which);
    if (!is_hermitian(which))
        CALL(symv, a.fill, N, scalar(ALPHA), MATRIX, VECTOR_X, scalar(BETA), VECTOR_Y);
    else if (a.kind == WHOLE)
        CALL_HERMITIAN(symv, hemv, a.fill, N, scalar(ALPHA), MATRIX, VECTOR_X, scalar(BETA),
                       VECTOR_Y);
    else if (a.kind == BAND)
        CALL_HERMITIAN(sbmv, hbmv, a.fill, N, BAND_WIDTH, scalar(ALPHA), MATRIX, VECTOR_X,
                       scalar(BETA), VECTOR_Y);
    else
        CALL_HERMITIAN(spmv, hpmv, a.fill, N, scalar(ALPHA), on_device(A), VECTOR_X, scalar(BETA),
                       VECTOR_Y);
    for (int row = 0; row < N; row++) {
        Y(row) *= model[BETA];
        for (int j = 0; j < N; j++)
            Y(row) += model[ALPHA] * in_symmetric(a, is_hermitian(which), row, j) * X(j);
    }
}

static void matrices_multiply_vectors(void **state)
{
    (void)state;
    check_everywhere(gemv, 9);
    check_everywhere(gbmv, 3);
    check_everywhere(symv, SYMMETRIES);
}

static void ger(int conjugates)
{
    if (conjugates)
        CALL_HERMITIAN(ger, gerc, M, N, scalar(ALPHA), VECTOR_X, VECTOR_Y, MATRIX);
    else
        CALL_HERMITIAN(ger, geru, M, N, scalar(ALPHA), VECTOR_X, VECTOR_Y, MATRIX);
    for (int i = 0; i < M * N; i++) {
        double complex x = *in_vector(B, M, INCX, i % M), y = Y(i / M);
        *in_matrix(A, LDA, i % M, i / M) += model[ALPHA] * x * (conjugates ? conj(y) : y);
    }
}

/* Adds alpha x x', or else alpha x y' and its mirror image. */
static void update(int which, double complex alpha, bool has_y)
{
    bool hermitian = is_hermitian(which);
    for (int i = 0; i < N * N; i++) {
        int row = i % N, column = i / N;
        double complex *a = in_storage(choose_storage(which), row, column);
        if (!a)
            continue;
        double complex x = X(column), y = has_y ? Y(column) : x;
        *a += alpha * X(row) * (hermitian ? conj(y) : y);
        if (has_y)
            *a += Y(row) * (hermitian ? conj(alpha * x) : alpha * x);
        if (hermitian && row == column)
            *a = creal(*a);
    }
}

/* No routine updates a band. */
static int without_bands(int which)
{
    return which < 2 ? which : which + 2;
}

static void syr(int index)
{
    int which = without_bands(index);
    struct storage a = choose_storage(which);
    if (!is_hermitian(which))
        CALL(syr, a.fill, N, scalar(ALPHA), VECTOR_X, MATRIX);
    else if (a.kind == WHOLE)
        CALL_HERMITIAN(syr, her, a.fill, N, scalar(ALPHA), VECTOR_X, MATRIX);
    else
        CALL_HERMITIAN(spr, hpr, a.fill, N, scalar(ALPHA), VECTOR_X, on_device(A));
    update(which, is_hermitian(which) ? creal(model[ALPHA]) : model[ALPHA], false);
}

static void syr2(int index)
{
    int which = without_bands(index);
    struct storage a = choose_storage(which);
    if (!is_hermitian(which))
        CALL(syr2, a.fill, N, scalar(ALPHA), VECTOR_X, VECTOR_Y, MATRIX);
    else if (a.kind == WHOLE)
        CALL_HERMITIAN(syr2, her2, a.fill, N, scalar(ALPHA), VECTOR_X, VECTOR_Y, MATRIX);
    else
        CALL_HERMITIAN(spr2, hpr2, a.fill, N, scalar(ALPHA), VECTOR_X, VECTOR_Y, on_device(A));
    update(which, model[ALPHA], true);
}

static void outer_products_update_matrices(void **state)
{
    (void)state;
    check_everywhere(ger, 2);
    check_everywhere(syr, SYMMETRIES - 2);
    check_everywhere(syr2, SYMMETRIES - 2);
}

static void multiply_x(struct triangle triangle)
{
    double complex product[N] = {0};
    for (int i = 0; i < N * N; i++)
        product[i % N] += in_triangular(triangle, i % N, i / N) * X(i / N);
    for (int i = 0; i < N; i++)
        X(i) = product[i];
}

#define TRIANGLE t.storage.fill, t.op, t.diagonal, N

static void trmv(int which)
{
    struct triangle t = choose_triangle(which, which / TRIANGLES, N);
    if (t.storage.kind == WHOLE)
        CALL(trmv, TRIANGLE, MATRIX, VECTOR_X);
    else if (t.storage.kind == BAND)
        CALL(tbmv, TRIANGLE, BAND_WIDTH, MATRIX, VECTOR_X);
    else
        CALL(tpmv, TRIANGLE, on_device(A), VECTOR_X);
    multiply_x(t);
}

static void trsv(int which)
{
    struct triangle t = choose_triangle(which, which / TRIANGLES, N);
    double complex solution[N];
    for (int i = 0; i < N; i++)
        solution[i] = X(i);
    multiply_x(t);
    if (t.storage.kind == WHOLE)
        CALL(trsv, TRIANGLE, MATRIX, VECTOR_X);
    else if (t.storage.kind == BAND)
        CALL(tbsv, TRIANGLE, BAND_WIDTH, MATRIX, VECTOR_X);
    else
        CALL(tpsv, TRIANGLE, on_device(A), VECTOR_X);
    for (int i = 0; i < N; i++)
        X(i) = solution[i];
}

static void every_kind_of_triangle_multiplies_and_solves(void **state)
{
    (void)state;
    check_everywhere(trmv, 3 * TRIANGLES);
    check_everywhere(trsv, 3 * TRIANGLES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matrices_multiply_vectors),
        cmocka_unit_test(outer_products_update_matrices),
        cmocka_unit_test(every_kind_of_triangle_multiplies_and_solves),
    };
    return cmocka_run_group_tests(tests, open_model, close_model);
}
