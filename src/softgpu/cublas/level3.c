/* Routines on matrices, other than GEMM. */
#include <string.h>

#include "softgpu/cublas/routine.h"

/* OpenBLAS works in place, on the last operand. With an alpha of 0 there is no other. */
static bool fill_output(const struct routine *routine, const struct instance *instance)
{
    size_t last = routine->operands[2].layout.element ? 2 : 1;
    const struct matrices *b = &routine->operands[1].layout, *out = &routine->operands[last].layout;
    size_t column_size = (size_t)out->rows * out->element->size;
    for (int column = 0; column < out->columns; column++) {
        uint8_t *to = matrix_element(out, instance->operands[last], 0, column);
        if (instance->alpha == 0)
            memset(to, 0, column_size);
        else if (out != b)
            memmove(to, matrix_element(b, instance->operands[1], 0, column), column_size);
    }
    return instance->alpha != 0;
}

/* A symmetric update never conjugates. */
static cublasOperation_t unconjugated(cublasOperation_t op)
{
    return op == CUBLAS_OP_C ? CUBLAS_OP_T : op;
}

/* clang-format off */
#define ORDER (side == CUBLAS_SIDE_LEFT ? m : n)
#define UPDATE .fill = fill, .operations = {unconjugated(op)}, .n = n, .k = k, ALPHA_BETA, REQUIRED
#define OUTPUT (OPERAND_WRITTEN | OPERAND_REQUIRED)
#define FACTOR(T, a, flags) \
    MATRIX(T, a, op == CUBLAS_OP_N ? n : k, op == CUBLAS_OP_N ? k : n, OPERAND_IF_ALPHA | (flags))
#define TRIANGULAR_PARAMETERS cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill, \
    cublasOperation_t op, cublasDiagType_t diagonal, int m, int n
#define TRIANGULAR .prepare = fill_output, .side = side, .fill = fill, .operations = {op}, \
    .diagonal = diagonal, .m = m, .n = n, ALPHA
#define TRIANGLE(T, flags) MATRIX(T, a, ORDER, ORDER, OPERAND_IF_ALPHA | (flags))

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type */
#define SYMM(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, cublasSideMode_t side, \
                                cublasFillMode_t fill, int m, int n, const T *alpha, const T *a, \
                                int lda, const T *b, int ldb, const T *beta, T *c, int ldc) \
    SUBMIT(name, T, .arguments = "sumna01b2", .side = side, .fill = fill, .m = m, .n = n, \
           ALPHA_BETA, REQUIRED, .operands = {MATRIX(T, a, ORDER, ORDER, 0), \
                                              MATRIX(T, b, m, n, 0), MATRIX(T, c, m, n, OUTPUT)})

#define SYRK(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, cublasFillMode_t fill, \
                                cublasOperation_t op, int n, int k, const T *alpha, const T *a, \
                                int lda, const T *beta, T *c, int ldc) \
    SUBMIT(name, T, .arguments = "utnka0b1", UPDATE, \
           .operands = {FACTOR(T, a, 0), MATRIX(T, c, n, n, OUTPUT)})

#define SYR2K(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, cublasFillMode_t fill, \
                                cublasOperation_t op, int n, int k, const T *alpha, const T *a, \
                                int lda, const T *b, int ldb, const T *beta, T *c, int ldc) \
    SUBMIT(name, T, .arguments = "utnka01b2", UPDATE, \
           .operands = {FACTOR(T, a, OPERAND_FACTOR), FACTOR(T, b, OPERAND_FACTOR), \
                        MATRIX(T, c, n, n, OUTPUT)})

#define TRMM(name, T) \
    cublasStatus_t cublas##name(TRIANGULAR_PARAMETERS, const T *alpha, const T *a, int lda, \
                                const T *b, int ldb, T *c, int ldc) \
    SUBMIT(name, T, .arguments = "sutdmna02", TRIANGULAR, REQUIRED, \
           .operands = {TRIANGLE(T, OPERAND_REQUIRED), \
                        MATRIX(T, b, m, n, OPERAND_IF_ALPHA | OPERAND_REQUIRED), \
                        MATRIX(T, c, m, n, OUTPUT)})

#define TRSM(name, T) \
    cublasStatus_t cublas##name(TRIANGULAR_PARAMETERS, const T *alpha, const T *a, int lda, T *b, \
                                int ldb) \
    SUBMIT(name, T, .arguments = "sutdmna01", TRIANGULAR, REQUIRED, \
           .operands = {TRIANGLE(T, 0), MATRIX(T, b, m, n, OPERAND_WRITTEN)})

#define TRSM_BATCHED(name, T) \
    cublasStatus_t cublas##name(TRIANGULAR_PARAMETERS, const T *alpha, const T *const a[], \
                                int lda, T *const b[], int ldb, int count) \
    SUBMIT_BATCH(name, T, count, .arguments = "sutdmna01", TRIANGULAR, \
                 .operands = {indirect(TRIANGLE(T, 0)), \
                              indirect(MATRIX(T, b, m, n, OPERAND_WRITTEN))})
/* NOLINTEND(bugprone-macro-parentheses) */

IN_ALL_TYPES(SYMM, symm)
IN_ALL_TYPES(SYRK, syrk)
IN_ALL_TYPES(SYR2K, syr2k)
IN_ALL_TYPES(TRMM, trmm)
IN_ALL_TYPES(TRSM, trsm)
IN_ALL_TYPES(TRSM_BATCHED, trsmBatched)
/* clang-format on */
