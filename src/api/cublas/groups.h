/* The arrays on the host that describe groups of products. */
#pragma once

#include "api/cublas/shapes.h"
#include "api/cublas/types.h"

/* An array of int, or of int64_t. */
struct sizes {
    const void *array;
    bool is_wide;
};

#define SIZES(array) ((struct sizes){array, sizeof *(array) > sizeof(int)})

struct group_sizes {
    struct sizes m, n, k, lda, ldb, ldc, products;
};

#define ALL_SIZES(m, n, k, lda, ldb, ldc, products)                                          \
    (&(struct group_sizes){SIZES(m), SIZES(n), SIZES(k), SIZES(lda), SIZES(ldb), SIZES(ldc), \
                           SIZES(products)})

static inline int64_t size_at(struct sizes sizes, int64_t group)
{
    return sizes.is_wide ? ((const int64_t *)sizes.array)[group]
                         : ((const int *)sizes.array)[group];
}

/* cuBLAS refuses a group of fewer than none. */
static inline struct span products_in(struct sizes products, wide groups)
{
    wide total = 0;
    for (int64_t i = 0; i < groups; i++)
        total += size_at(products, i) > 0 ? size_at(products, i) : 0;
    return span_of(total);
}

static inline bool are_plain_groups(const cublasOperation_t *on_a, const cublasOperation_t *on_b,
                                    int64_t groups, const struct group_sizes *sizes)
{
    for (int64_t i = 0; i < groups; i++) {
        int64_t m = size_at(sizes->m, i), n = size_at(sizes->n, i), k = size_at(sizes->k, i);
        if (on_a[i] > CUBLAS_OP_C || on_b[i] > CUBLAS_OP_C || (m | n | k) < 0 ||
            operand(on_a[i], m, k, size_at(sizes->lda, i)).is_doubtful ||
            operand(on_b[i], k, n, size_at(sizes->ldb, i)).is_doubtful ||
            pointers(matrix(m, n, size_at(sizes->ldc, i)), size_at(sizes->products, i)).is_doubtful)
            return false;
    }
    return groups > 0;
}

static inline bool is_grouped_product(int compute, int a, int b, int c)
{
    if (b != a || c != a)
        return false;
    switch (compute) {
    case CUDA_R_32F:
    case CUBLAS_COMPUTE_32F:
        return a == CUDA_R_16F || a == CUDA_R_16BF || a == CUDA_R_32F;
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
        return a == CUDA_R_32F;
    case CUDA_R_64F:
    case CUBLAS_COMPUTE_64F:
        return a == CUDA_R_64F;
    default:
        return false;
    }
}

/* For other types it is past any limit, so no cuBLAS gets to read more than the worker has. */
static inline wide grouped_scalar_size(int compute, int a, int b, int c)
{
    return is_grouped_product(compute, a, b, c) ? (wide)scalar_size(compute, c) : SPAN_LIMIT;
}
