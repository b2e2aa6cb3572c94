/*
 * Queues and runs any routine that OpenBLAS's Fortran interface has, where every argument is a
 * pointer. An entry point only describes its call. Each operand is checked as the routine runs.
 */
#pragma once

#include "softgpu/cublas/blas.h"

enum {
    OPERAND_WRITTEN = 1,
    OPERAND_VECTOR = 2,   /* one row, whose leading dimension is the size of the increment */
    OPERAND_REVERSED = 4, /* by a negative increment */
    OPERAND_IF_ALPHA = 8, /* need not exist if that scalar is 0 */
    OPERAND_IF_BETA = 16,
    OPERAND_ANY_STEP = 32, /* its increment may be 0 */
    OPERAND_REQUIRED = 64, /* NULL is refused at the call, and is not left to fault */
    OPERAND_FACTOR = 128,  /* the same, unless alpha is 0 and on the host */

    MOST_OPERANDS = 3,
};

struct operand {
    struct matrices layout; /* with no element, if the routine has no such operand */
    unsigned flags;
};

/* One member of the batch, in host memory. Vectors are contiguous. */
struct instance {
    double complex alpha, beta;
    uint8_t *operands[MOST_OPERANDS]; /* NULL if not needed */
    uint8_t *result;
};

struct routine {
    const char *name; /* cuBLAS's, without its prefix */

    /*
     * OpenBLAS's arguments: s side, u fill, t and T operations, d diagonal, m n k, a alpha, b beta,
     * and a digit for an operand with its step. NULL if OpenBLAS has no such routine.
     */
    const char *arguments;
    /* Runs first, if set. False if that leaves nothing for OpenBLAS to do. */
    bool (*prepare)(const struct routine *routine, const struct instance *instance);

    cublasSideMode_t side;
    cublasFillMode_t fill;
    cublasOperation_t operations[2];
    cublasDiagType_t diagonal;
    int m, n, k, batch;

    cudaDataType scalar_type; /* of the result too */
    int scalar_count;
    const void *scalars[2];
    enum {
        MISSING_SCALAR_FAULTS, /* on the device; on the host it is refused */
        MISSING_SCALAR_IS_REFUSED,
        MISSING_SCALAR_IS_ZERO, /* on the host; on the device it is refused */
    } missing_scalar;
    /* As gemv: it checks nothing if the matrix is empty, and else its operands' alignment too. */
    bool checks_late;
    bool overlaps_badly;
    bool has_result;
    void *result;
    struct operand operands[MOST_OPERANDS];
};

cublasStatus_t routine_submit(cublasHandle_t handle, const struct routine *routine);

struct operand vector_operand(cudaDataType type, const void *x, int length, int increment,
                              unsigned flags);
struct operand matrix_operand(cudaDataType type, const void *a, int rows, int columns, int leading,
                              unsigned flags);

/* The operand of a batch: by stride, or with its address taken for an array of pointers. */
struct operand strided(struct operand operand, long long stride);
struct operand indirect(struct operand operand);

uint8_t *matrix_element(const struct matrices *layout, uint8_t *bytes, int row, int column);

/* clang-format off */
#define TYPE_OF(T) _Generic((T *)0, int *: CUDA_R_32I, float *: CUDA_R_32F, double *: CUDA_R_64F, \
                            cuComplex *: CUDA_C_32F, cuDoubleComplex *: CUDA_C_64F)

/* These take the increment of x from incx, and the leading dimension of a from lda. */
#define VECTOR(T, x, length, flags) vector_operand(TYPE_OF(T), x, length, inc##x, flags)
#define MATRIX(T, a, rows, columns, flags) matrix_operand(TYPE_OF(T), a, rows, columns, ld##a, flags)

#define ALPHA .scalar_count = 1, .scalars = {alpha}
#define ALPHA_BETA .scalar_count = 2, .scalars = {alpha, beta}
#define REQUIRED .missing_scalar = MISSING_SCALAR_IS_REFUSED

/* The body of an entry point, whose scalars have the type S. */
#define SUBMIT_BATCH(routine_name, S, count, ...) \
    { \
        return routine_submit(handle, &(struct routine){.name = #routine_name, .batch = (count), \
                                                        .scalar_type = TYPE_OF(S), __VA_ARGS__}); \
    }
#define SUBMIT(routine_name, S, ...) SUBMIT_BATCH(routine_name, S, 1, __VA_ARGS__)

#define IN_ALL_TYPES(family, name) \
    family(S##name, float) family(D##name, double) \
    family(C##name, cuComplex) family(Z##name, cuDoubleComplex)
/* clang-format on */
