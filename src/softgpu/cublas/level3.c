/* Routines on matrices, other than GEMM. */
#include <string.h>

#include "softgpu/cublas/routine.h"

/* OpenBLAS works in place, on the last operand. With an alpha of 0 there is no other. */
static void apply_triangle(const struct routine *routine, const struct instance *instance)
{
    size_t last = routine->operands[2].layout.element ? 2 : 1;
    struct view b = instance->operands[1], out = instance->operands[last];
    size_t column_size = (size_t)routine->m * out.element->size;
    for (int column = 0; column < routine->n; column++) {
        if (instance->alpha == 0)
            memset(view_at(out, 0, column), 0, column_size);
        else if (last != 1)
            memmove(view_at(out, 0, column), view_at(b, 0, column), column_size);
    }
    if (instance->alpha != 0)
        routine_call(routine, instance);
}

/* From this row of op(factor) on. */
static struct view from_row(struct view factor, cublasOperation_t op, int row)
{
    if (factor.bytes)
        factor.bytes = op == CUBLAS_OP_N ? view_at(factor, row, 0) : view_at(factor, 0, row);
    return factor;
}

/* OpenBLAS has no product into one triangle, so each column of that is a GEMM. */
static void update_triangle(const struct routine *routine, const struct instance *instance,
                            cublasOperation_t transposition)
{
    cublasOperation_t op = routine->operations[0];
    struct routine gemm = *routine;
    gemm.operations[1] = op == CUBLAS_OP_N ? transposition : CUBLAS_OP_N;
    gemm.scalars[1].type = gemm.scalars[0].type;
    gemm.n = 1;
    for (int column = 0; column < routine->n; column++) {
        int first = routine->fill == CUBLAS_FILL_MODE_LOWER ? column : 0;
        gemm.m = routine->fill == CUBLAS_FILL_MODE_LOWER ? routine->n - column : column + 1;
        struct instance part = *instance;
        part.operands[0] = from_row(instance->operands[0], op, first);
        part.operands[1] = from_row(instance->operands[1], op, column);
        part.operands[2].bytes = view_at(instance->operands[2], first, column);
        routine_call(&gemm, &part);
    }
}

static void update_symmetric(const struct routine *routine, const struct instance *instance)
{
    update_triangle(routine, instance, CUBLAS_OP_T);
}

static void update_hermitian(const struct routine *routine, const struct instance *instance)
{
    update_triangle(routine, instance, CUBLAS_OP_C);
    for (int i = 0; i < routine->n; i++)
        view_put(instance->operands[2], i, i, creal(view_get(instance->operands[2], i, i)));
}

/* An update has one way to transpose, and cuBLAS takes either name for it. */
static cublasOperation_t as_meant(cublasOperation_t op, cublasOperation_t transposition)
{
    return op == CUBLAS_OP_T || op == CUBLAS_OP_C ? transposition : op;
}

/* The updates with fewer multiplications have only the kernels of a GEMM, and no exact one. */
static bool suits_gemm(cublasHandle_t handle, int64_t k, const void *a, const void *c)
{
    return !blas_is_pedantic(handle) && k && ((uintptr_t)a | (uintptr_t)c) % sizeof(cuComplex) == 0;
}

/* clang-format off */
#define ORDER (side == CUBLAS_SIDE_LEFT ? m : n)
#define OUTPUT (OPERAND_WRITTEN | OPERAND_REQUIRED)

#define UPDATE_PARAMETERS cublasHandle_t handle, cublasFillMode_t fill, cublasOperation_t op
#define UPDATE(transposition) .fill = fill, .operations = {as_meant(op, transposition)}, SIZE(n), \
    SIZE(k), ALPHA_BETA, REQUIRED
#define FACTOR(T, a, flags) \
    MATRIX(T, a, op == CUBLAS_OP_N ? n : k, op == CUBLAS_OP_N ? k : n, OPERAND_IF_ALPHA | (flags))

#define TRIANGULAR_PARAMETERS cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill, \
    cublasOperation_t op, cublasDiagType_t diagonal
#define TRIANGULAR .run = apply_triangle, .side = side, .fill = fill, .operations = {op}, \
    .diagonal = diagonal, SIZE(m), SIZE(n), ALPHA
#define TRIANGLE(T, flags) MATRIX(T, a, ORDER, ORDER, OPERAND_IF_ALPHA | (flags))

/* NOLINTBEGIN(bugprone-macro-parentheses): Int, T and S are types */
#define SYMM(function, routine_name, Int, T) \
    cublasStatus_t function(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill, \
                            Int m, Int n, const T *alpha, const T *a, Int lda, const T *b, \
                            Int ldb, const T *beta, T *c, Int ldc) \
    SUBMIT(.name = routine_name, .arguments = "sumna01b2", .side = side, .fill = fill, SIZE(m), \
           SIZE(n), ALPHA_BETA, REQUIRED, \
           .operands = {MATRIX(T, a, ORDER, ORDER, 0), MATRIX(T, b, m, n, 0), \
                        MATRIX(T, c, m, n, OUTPUT)})

#define RANK_K(function, routine_name, Int, T, S, transposition) \
    cublasStatus_t function(UPDATE_PARAMETERS, Int n, Int k, const S *alpha, const T *a, Int lda, \
                            const S *beta, T *c, Int ldc) \
    SUBMIT(.name = routine_name, .arguments = "utnka0b1", UPDATE(transposition), \
           .operands = {FACTOR(T, a, 0), MATRIX(T, c, n, n, OUTPUT)})
#define SYRK(function, name, Int, T) RANK_K(function, name, Int, T, T, CUBLAS_OP_T)
#define HERK(function, name, Int, T) RANK_K(function, name, Int, T, REAL(T), CUBLAS_OP_C)

#define RANK_K_EX(function, _, Int, routine_name, S, transposition, is_gemm) \
    cublasStatus_t function(UPDATE_PARAMETERS, Int n, Int k, const S *alpha, const void *a, \
                            cudaDataType a_type, Int lda, const S *beta, void *c, \
                            cudaDataType c_type, Int ldc) \
    SUBMIT(.name = routine_name, .arguments = "utnka0b1", UPDATE(transposition), \
           .lacks_kernel = a_type != CUDA_C_32F || c_type != CUDA_C_32F || \
                           ((is_gemm) && !suits_gemm(handle, k, a, c)), \
           .operands = {FACTOR(cuComplex, a, (is_gemm) ? OPERAND_FACTOR : 0), \
                        MATRIX(cuComplex, c, n, n, OUTPUT)})

#define TWO_FACTORS(function, Int, T, S, flags, ...) \
    cublasStatus_t function(UPDATE_PARAMETERS, Int n, Int k, const T *alpha, const T *a, Int lda, \
                            const T *b, Int ldb, const S *beta, T *c, Int ldc) \
    SUBMIT(__VA_ARGS__, \
           .operands = {FACTOR(T, a, flags), FACTOR(T, b, flags), MATRIX(T, c, n, n, OUTPUT)})
#define RANK_2K(routine_name) OPERAND_FACTOR, .name = routine_name, .arguments = "utnka01b2"
#define BY_GEMM(T) 0, .name = IN_PRECISION(TYPE_OF(T), "gemm"), .arguments = "tTmnka01b2"
#define UPDATE_BY(...) TWO_FACTORS(__VA_ARGS__)
#define SYR2K(function, name, Int, T) \
    UPDATE_BY(function, Int, T, T, RANK_2K(name), UPDATE(CUBLAS_OP_T))
#define HER2K(function, name, Int, T) \
    UPDATE_BY(function, Int, T, REAL(T), RANK_2K(name), UPDATE(CUBLAS_OP_C))
#define SYRKX(function, _, Int, T) \
    UPDATE_BY(function, Int, T, T, BY_GEMM(T), .run = update_symmetric, UPDATE(CUBLAS_OP_T))
#define HERKX(function, _, Int, T) \
    UPDATE_BY(function, Int, T, REAL(T), BY_GEMM(T), .run = update_hermitian, UPDATE(CUBLAS_OP_C))

#define TRMM(function, routine_name, Int, T) \
    cublasStatus_t function(TRIANGULAR_PARAMETERS, Int m, Int n, const T *alpha, const T *a, \
                            Int lda, const T *b, Int ldb, T *c, Int ldc) \
    SUBMIT(.name = routine_name, .arguments = "sutdmna02", TRIANGULAR, REQUIRED, \
           .operands = {TRIANGLE(T, OPERAND_REQUIRED), \
                        MATRIX(T, b, m, n, OPERAND_IF_ALPHA | OPERAND_REQUIRED), \
                        MATRIX(T, c, m, n, OUTPUT)})

#define TRSM(function, routine_name, Int, T) \
    cublasStatus_t function(TRIANGULAR_PARAMETERS, Int m, Int n, const T *alpha, const T *a, \
                            Int lda, T *b, Int ldb) \
    SUBMIT(.name = routine_name, .arguments = "sutdmna01", TRIANGULAR, REQUIRED, \
           .operands = {TRIANGLE(T, 0), MATRIX(T, b, m, n, OPERAND_WRITTEN)})

#define TRSM_BATCHED(function, routine_name, Int, T) \
    cublasStatus_t function(TRIANGULAR_PARAMETERS, Int m, Int n, const T *alpha, \
                            const T *const a[], Int lda, T *const b[], Int ldb, Int count) \
    SUBMIT_BATCH(count, .name = routine_name, .arguments = "sutdmna01", TRIANGULAR, \
                 .operands = {indirect(TRIANGLE(T, 0)), \
                              indirect(MATRIX(T, b, m, n, OPERAND_WRITTEN))})
/* NOLINTEND(bugprone-macro-parentheses) */

ALL_TYPES(SYMM, symm) COMPLEX_TYPES(SYMM, hemm)
ALL_TYPES(SYRK, syrk) COMPLEX_TYPES(HERK, herk)
BOTH_WIDTHS(RANK_K_EX, CsyrkEx, "Csyrk", cuComplex, CUBLAS_OP_T, false)
BOTH_WIDTHS(RANK_K_EX, Csyrk3mEx, "Csyrk", cuComplex, CUBLAS_OP_T, true)
BOTH_WIDTHS(RANK_K_EX, CherkEx, "Cherk", float, CUBLAS_OP_C, false)
BOTH_WIDTHS(RANK_K_EX, Cherk3mEx, "Cherk", float, CUBLAS_OP_C, true)
ALL_TYPES(SYR2K, syr2k) COMPLEX_TYPES(HER2K, her2k)
ALL_TYPES(SYRKX, syrkx) COMPLEX_TYPES(HERKX, herkx)
ALL_TYPES(TRMM, trmm)
ALL_TYPES(TRSM, trsm)
ALL_TYPES(TRSM_BATCHED, trsmBatched)
    /* clang-format on */
