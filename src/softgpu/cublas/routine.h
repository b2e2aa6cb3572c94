/*
 * Queues and runs any routine that OpenBLAS's Fortran interface has, where every argument is a
 * pointer. An entry point only describes its call. Each operand is checked as the routine runs.
 */
#pragma once

#include "softgpu/cublas/operand.h"

enum {
    MOST_OPERANDS = 5,
};

/* One member of the batch. Vectors are contiguous. */
struct instance {
    struct context *context;
    void *function; /* OpenBLAS's */
    double complex alpha, beta;
    struct view operands[MOST_OPERANDS];
    uint8_t *result;
};

struct number {
    const void *pointer;
    cudaDataType type;
};

struct routine {
    /* OpenBLAS's function, as openblas_find takes it. NULL if the routine needs none. */
    const char *name;

    /*
     * Its arguments: s side, u fill, t and T operations, d diagonal, m n k, l below, h above,
     * a alpha, b beta, and a digit for an operand with its step.
     */
    const char *arguments;
    /* If set, it runs in place of routine_call. */
    void (*run)(const struct routine *routine, const struct instance *instance);

    cublasSideMode_t side;
    cublasFillMode_t fill;
    cublasOperation_t operations[2];
    cublasDiagType_t diagonal;
    int m, n, k;
    int below, above; /* how many diagonals a band has, beside the main one */
    int64_t batch;

    int scalar_count;
    struct number scalars[2];
    enum {
        MISSING_SCALAR_FAULTS, /* on the device; on the host it is refused */
        MISSING_SCALAR_IS_REFUSED,
        MISSING_SCALAR_IS_ZERO, /* on the host; on the device it is refused */
    } missing_scalar;
    /* As gemv: it checks nothing if the matrix is empty, and else its operands' alignment too. */
    bool checks_late;
    bool overlaps_badly;
    bool lacks_kernel; /* a call that is valid and not empty is not supported */
    bool has_result;
    struct number result;
    struct operand operands[MOST_OPERANDS];
};

cublasStatus_t routine_submit(cublasHandle_t handle, const struct routine *routine);

/* For running work: calls the instance's function with the routine's arguments. */
void routine_call(const struct routine *routine, const struct instance *instance);

/* For running work: memory from calloc, or else NULL and a fault. */
void *routine_allocate(const struct instance *instance, size_t count, size_t size);

/* Logs that OpenBLAS's integers cannot hold the call's sizes, and gives the status. */
cublasStatus_t refuse_large_sizes(void);

/* What a call returns if the device lacks its data types. */
cublasStatus_t refuse_types(cublasHandle_t handle);

/* Picks by the working format of the type. */
const char *by_precision(cudaDataType type, const char *single, const char *double_,
                         const char *single_complex, const char *double_complex);
#define IN_PRECISION(type, stem) by_precision(type, "S" stem, "D" stem, "C" stem, "Z" stem)

/* clang-format off */
#define TYPE_OF(T) _Generic((T){0}, int: CUDA_R_32I, int64_t: CUDA_R_64I, float: CUDA_R_32F, \
                            double: CUDA_R_64F, cuComplex: CUDA_C_32F, cuDoubleComplex: CUDA_C_64F)
#define NUMBER(pointer) ((struct number){pointer, TYPE_OF(__typeof__(*(pointer)))})

/* These take the increment of x from incx, and the leading dimension of a from lda. */
#define VECTOR(T, x, length, flags) vector_operand(TYPE_OF(T), x, length, inc##x, flags)
#define MATRIX(T, a, rows, columns, flags) matrix_operand(TYPE_OF(T), a, rows, columns, ld##a, flags)

/* A size that does not fit is also one of an operand, which says so. */
#define SIZE(n) .n = saturated(n)
#define ALPHA .scalar_count = 1, .scalars = {NUMBER(alpha)}
#define ALPHA_BETA .scalar_count = 2, .scalars = {NUMBER(alpha), NUMBER(beta)}
#define REQUIRED .missing_scalar = MISSING_SCALAR_IS_REFUSED

/* The body of an entry point. */
#define SUBMIT_BATCH(count, ...) \
    { \
        return routine_submit(handle, &(struct routine){.batch = (count), __VA_ARGS__}); \
    }
#define SUBMIT(...) SUBMIT_BATCH(1, __VA_ARGS__)

/* A family defines one function, given that, its short name, its type of sizes, and the rest. */
#define BOTH_WIDTHS(family, name, ...) \
    family(cublas##name, #name, int, __VA_ARGS__) \
    family(cublas##name##_64, #name, int64_t, __VA_ARGS__)
#define REAL_TYPES(family, name) \
    BOTH_WIDTHS(family, S##name, float) BOTH_WIDTHS(family, D##name, double)
#define COMPLEX_TYPES(family, name) \
    BOTH_WIDTHS(family, C##name, cuComplex) BOTH_WIDTHS(family, Z##name, cuDoubleComplex)
#define ALL_TYPES(family, name) REAL_TYPES(family, name) COMPLEX_TYPES(family, name)

/* For those that have no 64-bit form. */
#define ALL_TYPES_IN_32_BITS(family, name) \
    family(cublasS##name, float) family(cublasD##name, double) \
    family(cublasC##name, cuComplex) family(cublasZ##name, cuDoubleComplex)

/* The type of one part of a number. */
#define REAL(T) __typeof__(_Generic((T){0}, float: 0.0f, cuComplex: 0.0f, default: 0.0))
/* clang-format on */
