/* cuBLAS's own routines, which BLAS lacks: sums of matrices, and products with a diagonal. */
#include "softgpu/cublas/routine.h"

/* An element of op(operand), or 0 if the operand is not needed. */
static double complex input(const struct routine *routine, const struct instance *instance,
                            size_t index, int row, int column)
{
    const struct matrices *layout = &routine->operands[index].layout;
    cublasOperation_t op = routine->operations[index];
    uint8_t *bytes = instance->operands[index];
    if (!bytes)
        return 0;
    double complex value = element_get(
        layout->element, op == CUBLAS_OP_N ? matrix_element(layout, bytes, row, column)
                                           : matrix_element(layout, bytes, column, row));
    return op == CUBLAS_OP_C ? conj(value) : value;
}

/* A complex product would turn a real infinity into NaN. */
static double complex times(double complex a, double complex b)
{
    return cimag(a) == 0 && cimag(b) == 0 ? creal(a) * creal(b) : a * b;
}

static void output(const struct routine *routine, const struct instance *instance, int row,
                   int column, double complex value)
{
    const struct matrices *c = &routine->operands[2].layout;
    element_put(c->element, matrix_element(c, instance->operands[2], row, column), value);
}

static bool add_matrices(const struct routine *routine, const struct instance *instance)
{
    for (int column = 0; column < routine->n; column++)
        for (int row = 0; row < routine->m; row++)
            output(routine, instance, row, column,
                   times(instance->alpha, input(routine, instance, 0, row, column)) +
                       times(instance->beta, input(routine, instance, 1, row, column)));
    return false;
}

static bool multiply_by_diagonal(const struct routine *routine, const struct instance *instance)
{
    const struct element *element = routine->operands[1].layout.element;
    for (int column = 0; column < routine->n; column++) {
        for (int row = 0; row < routine->m; row++) {
            size_t place = (size_t)(routine->side == CUBLAS_SIDE_LEFT ? row : column);
            double complex factor =
                element_get(element, instance->operands[1] + place * element->size);
            output(routine, instance, row, column,
                   times(factor, input(routine, instance, 0, row, column)));
        }
    }
    return false;
}

/* clang-format off */
#define TERM(T, a, flags) \
    MATRIX(T, a, op_##a == CUBLAS_OP_N ? m : n, op_##a == CUBLAS_OP_N ? n : m, flags)

/* In place, an input must lie exactly as the output does. */
#define MISLAID(a) ((a) == c && (ld##a != ldc || op_##a != CUBLAS_OP_N))

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type */
#define GEAM(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, cublasOperation_t op_a, \
                                cublasOperation_t op_b, int m, int n, const T *alpha, const T *a, \
                                int lda, const T *beta, const T *b, int ldb, T *c, int ldc) \
    SUBMIT(name, T, .prepare = add_matrices, .operations = {op_a, op_b}, .m = m, .n = n, \
           .missing_scalar = MISSING_SCALAR_IS_ZERO, .overlaps_badly = MISLAID(a) || MISLAID(b), \
           ALPHA_BETA, .operands = {TERM(T, a, OPERAND_IF_ALPHA), TERM(T, b, OPERAND_IF_BETA), \
                                    MATRIX(T, c, m, n, OPERAND_WRITTEN)})

#define DGMM(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, cublasSideMode_t side, int m, int n, \
                                const T *a, int lda, const T *x, int incx, T *c, int ldc) \
    SUBMIT(name, T, .prepare = multiply_by_diagonal, .side = side, .m = m, .n = n, \
           .operands = {MATRIX(T, a, m, n, 0), \
                        VECTOR(T, x, side == CUBLAS_SIDE_LEFT ? m : n, OPERAND_ANY_STEP), \
                        MATRIX(T, c, m, n, OPERAND_WRITTEN)})
/* NOLINTEND(bugprone-macro-parentheses) */

IN_ALL_TYPES(GEAM, geam)
IN_ALL_TYPES(DGMM, dgmm)
/* clang-format on */
