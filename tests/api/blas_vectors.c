/* cuBLAS's levels 1 and 2, against plain loops. */
#include <math.h>

#include "blas_model.h"

enum {
    LENGTH = 301,
    M = 7,
    N = 5,
    STEPS = 3,
};

/* The increments of x, then of y. Routines on one vector take only those of x. */
static const int steps[STEPS][2] = {{1, 1}, {2, -3}, {3, 2}};

#define X(i) (*in_vector(A, LENGTH, steps[which % STEPS][0], i))
#define Y(i) (*in_vector(B, LENGTH, steps[which % STEPS][1], i))
#define ONE_VECTOR on_device(A), steps[which % STEPS][0]
#define TWO_VECTORS ONE_VECTOR, on_device(B), steps[which % STEPS][1]

static void scal(int which)
{
    if (which < STEPS)
        CALL(scal, LENGTH, scalar(ALPHA), ONE_VECTOR);
    else
        CALL_AS(cublasSscal, cublasDscal, cublasCsscal, cublasZdscal, LENGTH, scalar(ALPHA),
                ONE_VECTOR);
    for (int i = 0; i < LENGTH; i++)
        X(i) *= which < STEPS ? model[ALPHA] : creal(model[ALPHA]);
}

static void axpy(int which)
{
    CALL(axpy, LENGTH, scalar(ALPHA), TWO_VECTORS);
    for (int i = 0; i < LENGTH; i++)
        Y(i) += model[ALPHA] * X(i);
}

static void copy(int which)
{
    CALL(copy, LENGTH, TWO_VECTORS);
    for (int i = 0; i < LENGTH; i++)
        Y(i) = X(i);
}

static void swap(int which)
{
    CALL(swap, LENGTH, TWO_VECTORS);
    for (int i = 0; i < LENGTH; i++) {
        double complex x = X(i);
        X(i) = Y(i);
        Y(i) = x;
    }
}

static void rot(int which)
{
    CALL_AS(cublasSrot, cublasDrot, cublasCsrot, cublasZdrot, LENGTH, TWO_VECTORS, scalar(ALPHA),
            scalar(BETA));
    for (int i = 0; i < LENGTH; i++) {
        double complex x = X(i), y = Y(i);
        X(i) = creal(model[ALPHA]) * x + creal(model[BETA]) * y;
        Y(i) = creal(model[ALPHA]) * y - creal(model[BETA]) * x;
    }
}

static void vectors_are_scaled_added_copied_swapped_and_rotated(void **state)
{
    (void)state;
    check_everywhere(scal, 2 * STEPS);
    check_everywhere(axpy, STEPS);
    check_everywhere(copy, STEPS);
    check_everywhere(swap, STEPS);
    check_everywhere(rot, STEPS);
}

static void dot(int which)
{
    void *out = result();
    if (which < STEPS)
        CALL_AS(cublasSdot, cublasDdot, cublasCdotu, cublasZdotu, LENGTH, TWO_VECTORS, out);
    else
        CALL_AS(cublasSdot, cublasDdot, cublasCdotc, cublasZdotc, LENGTH, TWO_VECTORS, out);
    double complex sum = 0;
    for (int i = 0; i < LENGTH; i++)
        sum += (which < STEPS ? X(i) : conj(X(i))) * Y(i);
    assert_computed(element_result() == sum, true);
}

static double magnitude(double complex value)
{
    return fabs(creal(value)) + fabs(cimag(value));
}

/* The last case of each is an empty vector. */
static int length_for(int which)
{
    return which < STEPS ? LENGTH : 0;
}

static void nrm2(int which)
{
    void *out = result();
    CALL_AS(cublasSnrm2, cublasDnrm2, cublasScnrm2, cublasDznrm2, length_for(which), ONE_VECTOR,
            out);
    double sum = 0;
    for (int i = 0; i < length_for(which); i++)
        sum += creal(X(i) * conj(X(i)));
    assert_computed(fabs(real_result() - sqrt(sum)) < 1e-4, true);
}

static void asum(int which)
{
    void *out = result();
    CALL_AS(cublasSasum, cublasDasum, cublasScasum, cublasDzasum, length_for(which), ONE_VECTOR,
            out);
    double sum = 0;
    for (int i = 0; i < length_for(which); i++)
        sum += magnitude(X(i));
    assert_computed(real_result() == sum, true);
}

/* Counted from 1, and the first among equals. */
static int extreme(int which, double sign)
{
    int best = 0;
    for (int i = 0; i < length_for(which); i++)
        if (!best || sign * magnitude(X(i)) > sign * magnitude(X(best - 1)))
            best = i + 1;
    return best;
}

static void iamax(int which)
{
    void *out = result();
    CALL_AS(cublasIsamax, cublasIdamax, cublasIcamax, cublasIzamax, length_for(which), ONE_VECTOR,
            out);
    assert_computed(whole_result(), extreme(which, 1));
}

static void iamin(int which)
{
    void *out = result();
    CALL_AS(cublasIsamin, cublasIdamin, cublasIcamin, cublasIzamin, length_for(which), ONE_VECTOR,
            out);
    assert_computed(whole_result(), extreme(which, -1));
}

static void reductions_give_their_results_to_the_host_or_the_device(void **state)
{
    (void)state;
    check_everywhere(dot, 2 * STEPS);
    check_everywhere(nrm2, STEPS + 1);
    check_everywhere(asum, STEPS + 1);
    check_everywhere(iamax, STEPS + 1);
    check_everywhere(iamin, STEPS + 1);
}

/* In level 2 the matrix is at A, x is at B and runs backwards, and y is at C. */
enum {
    INCX = -2,
    INCY = 3
};

#define MATRIX on_device(A), LDA
#define VECTOR_X on_device(B), INCX
#define VECTOR_Y on_device(C), INCY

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

    int rows = op == CUBLAS_OP_N ? M : N, columns = M + N - rows;
    for (int i = 0; i < rows * (which / 3 ? BATCH : 1); i++) {
        int row = i % rows, shift = i / rows * STRIDE;
        double complex sum = 0, *y = in_vector(C + shift, rows, INCY, row);
        for (int j = 0; j < columns; j++)
            sum += in_operand(A + shift, LDA, op, row, j) * *in_vector(B + shift, columns, INCX, j);
        *y = model[ALPHA] * sum + model[BETA] * *y;
    }
}

static void symv(int fill)
{
    CALL(symv, fill, M, scalar(ALPHA), MATRIX, VECTOR_X, scalar(BETA), VECTOR_Y);
    for (int row = 0; row < M; row++) {
        double complex *y = in_vector(C, M, INCY, row);
        *y *= model[BETA];
        for (int j = 0; j < M; j++)
            *y += model[ALPHA] * in_symmetric(fill, row, j) * *in_vector(B, M, INCX, j);
    }
}

static void matrices_multiply_vectors(void **state)
{
    (void)state;
    check_everywhere(gemv, 9);
    check_everywhere(symv, 2);
}

static void ger(int conjugates)
{
    if (conjugates)
        CALL_AS(cublasSger, cublasDger, cublasCgerc, cublasZgerc, M, N, scalar(ALPHA), VECTOR_X,
                VECTOR_Y, MATRIX);
    else
        CALL_AS(cublasSger, cublasDger, cublasCgeru, cublasZgeru, M, N, scalar(ALPHA), VECTOR_X,
                VECTOR_Y, MATRIX);
    for (int i = 0; i < M * N; i++) {
        double complex x = *in_vector(B, M, INCX, i % M), y = *in_vector(C, N, INCY, i / M);
        *in_matrix(A, LDA, i % M, i / M) += model[ALPHA] * x * (conjugates ? conj(y) : y);
    }
}

static void syr(int fill)
{
    CALL(syr, fill, M, scalar(ALPHA), VECTOR_X, MATRIX);
    for (int i = 0; i < M * M; i++)
        if (in_triangle(fill, i % M, i / M))
            *in_matrix(A, LDA, i % M, i / M) +=
                model[ALPHA] * *in_vector(B, M, INCX, i % M) * *in_vector(B, M, INCX, i / M);
}

static void outer_products_update_matrices(void **state)
{
    (void)state;
    check_everywhere(ger, 2);
    check_everywhere(syr, 2);
}

static void multiply_x(struct triangle triangle)
{
    double complex product[N] = {0};
    for (int i = 0; i < N * N; i++)
        product[i % N] += in_triangular(triangle, i % N, i / N) * *in_vector(B, N, INCX, i / N);
    for (int i = 0; i < N; i++)
        *in_vector(B, N, INCX, i) = product[i];
}

static void trmv(int which)
{
    struct triangle t = choose_triangle(which);
    CALL(trmv, t.fill, t.op, t.diagonal, N, MATRIX, VECTOR_X);
    multiply_x(t);
}

static void trsv(int which)
{
    struct triangle t = choose_triangle(which);
    double complex solution[N];
    for (int i = 0; i < N; i++)
        solution[i] = *in_vector(B, N, INCX, i);
    multiply_x(t);
    CALL(trsv, t.fill, t.op, t.diagonal, N, MATRIX, VECTOR_X);
    for (int i = 0; i < N; i++)
        *in_vector(B, N, INCX, i) = solution[i];
}

static void every_kind_of_triangle_multiplies_and_solves(void **state)
{
    (void)state;
    check_everywhere(trmv, TRIANGLES);
    check_everywhere(trsv, TRIANGLES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vectors_are_scaled_added_copied_swapped_and_rotated),
        cmocka_unit_test(reductions_give_their_results_to_the_host_or_the_device),
        cmocka_unit_test(matrices_multiply_vectors),
        cmocka_unit_test(outer_products_update_matrices),
        cmocka_unit_test(every_kind_of_triangle_multiplies_and_solves),
    };
    return cmocka_run_group_tests(tests, open_model, close_model);
}
