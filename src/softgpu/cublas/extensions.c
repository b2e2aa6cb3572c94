/* cuBLAS's own routines, which BLAS lacks: sums of matrices, products with a diagonal, packing. */
#include <string.h>

#include "softgpu/cublas/routine.h"

/* An element of op(operand), or 0 if the operand is not needed. */
static double complex input(const struct routine *routine, const struct instance *instance,
                            size_t index, int row, int column)
{
    struct view view = instance->operands[index];
    cublasOperation_t op = routine->operations[index];
    if (!view.bytes)
        return 0;
    double complex value =
        op == CUBLAS_OP_N ? view_get(view, row, column) : view_get(view, column, row);
    return op == CUBLAS_OP_C ? conj(value) : value;
}

/* A complex product would turn a real infinity into NaN. */
static double complex times(double complex a, double complex b)
{
    return cimag(a) == 0 && cimag(b) == 0 ? creal(a) * creal(b) : a * b;
}

static void add_matrices(const struct routine *routine, const struct instance *instance)
{
    for (int column = 0; column < routine->n; column++)
        for (int row = 0; row < routine->m; row++)
            view_put(instance->operands[2], row, column,
                     times(instance->alpha, input(routine, instance, 0, row, column)) +
                         times(instance->beta, input(routine, instance, 1, row, column)));
}

static void multiply_by_diagonal(const struct routine *routine, const struct instance *instance)
{
    for (int column = 0; column < routine->n; column++) {
        for (int row = 0; row < routine->m; row++) {
            int place = routine->side == CUBLAS_SIDE_LEFT ? row : column;
            view_put(instance->operands[2], row, column,
                     times(view_get(instance->operands[1], 0, place),
                           input(routine, instance, 0, row, column)));
        }
    }
}

static void move_triangle(const struct routine *routine, const struct instance *instance)
{
    struct view whole = instance->operands[0];
    uint8_t *packed = instance->operands[1].bytes;
    bool packs = routine->operands[1].flags & OPERAND_WRITTEN;
    bool is_lower = routine->fill == CUBLAS_FILL_MODE_LOWER;
    for (int column = 0; column < routine->n; column++) {
        uint8_t *part = view_at(whole, is_lower ? column : 0, column);
        size_t size = (size_t)(is_lower ? routine->n - column : column + 1) * whole.element->size;
        memmove(packs ? packed : part, packs ? part : packed, size);
        packed += size;
    }
}

/* clang-format off */
#define TERM(T, a, flags) \
    MATRIX(T, a, op_##a == CUBLAS_OP_N ? m : n, op_##a == CUBLAS_OP_N ? n : m, flags)

/* In place, an input must lie exactly as the output does. */
#define MISLAID(a) ((a) == c && (ld##a != ldc || op_##a != CUBLAS_OP_N))

#define MOVE_TRIANGLE(T, whole_flags, packed_flags) \
    SUBMIT(.run = move_triangle, .fill = fill, .n = n, \
           .operands = {MATRIX(T, a, n, n, whole_flags), \
                        packed_operand(TYPE_OF(T), packed, n, packed_flags)})

/* NOLINTBEGIN(bugprone-macro-parentheses): Int and T are types */
#define GEAM(function, _, Int, T) \
    cublasStatus_t function(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, \
                            Int m, Int n, const T *alpha, const T *a, Int lda, const T *beta, \
                            const T *b, Int ldb, T *c, Int ldc) \
    SUBMIT(.run = add_matrices, .operations = {op_a, op_b}, SIZE(m), SIZE(n), \
           .missing_scalar = MISSING_SCALAR_IS_ZERO, .overlaps_badly = MISLAID(a) || MISLAID(b), \
           ALPHA_BETA, .operands = {TERM(T, a, OPERAND_IF_ALPHA), TERM(T, b, OPERAND_IF_BETA), \
                                    MATRIX(T, c, m, n, OPERAND_WRITTEN)})

#define DGMM(function, _, Int, T) \
    cublasStatus_t function(cublasHandle_t handle, cublasSideMode_t side, Int m, Int n, const T *a, \
                            Int lda, const T *x, Int incx, T *c, Int ldc) \
    SUBMIT(.run = multiply_by_diagonal, .side = side, SIZE(m), SIZE(n), \
           .operands = {MATRIX(T, a, m, n, 0), \
                        VECTOR(T, x, side == CUBLAS_SIDE_LEFT ? m : n, OPERAND_ANY_STEP), \
                        MATRIX(T, c, m, n, OPERAND_WRITTEN)})

#define TPTTR(function, T) \
    cublasStatus_t function(cublasHandle_t handle, cublasFillMode_t fill, int n, const T *packed, \
                            T *a, int lda) \
    MOVE_TRIANGLE(T, OPERAND_WRITTEN, 0)

#define TRTTP(function, T) \
    cublasStatus_t function(cublasHandle_t handle, cublasFillMode_t fill, int n, const T *a, \
                            int lda, T *packed) \
    MOVE_TRIANGLE(T, 0, OPERAND_WRITTEN)
/* NOLINTEND(bugprone-macro-parentheses) */

ALL_TYPES(GEAM, geam)
ALL_TYPES(DGMM, dgmm)
ALL_TYPES_IN_32_BITS(TPTTR, tpttr)
ALL_TYPES_IN_32_BITS(TRTTP, trttp)
/* clang-format on */
