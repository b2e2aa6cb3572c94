/* Groups of products, each with a shape of its own. Every group is queued as one batch. */
#include "softgpu/cublas/gemm.h"
#include "softgpu/cublas/routine.h"

/* The arrays of pointers are on the device, and the others on the host. */
struct groups {
    const cublasOperation_t *operations_a, *operations_b;
    const struct group_sizes *sizes;
    const void *alphas, *betas;
    const void *a, *b, *c;
    cudaDataType types[3];
    cublasComputeType_t compute;
    int64_t count;
};

static const void *advanced(const void *array, uint64_t count, size_t size)
{
    return (const void *)((uintptr_t)array + count * size);
}

static struct gemm_call group_at(const struct groups *g, int64_t index, uint64_t products_before)
{
    cudaDataType type = g->types[0];
    size_t scalar_size = type == CUDA_R_64F ? sizeof(double) : sizeof(float);
    return (struct gemm_call){
        .operation_a = g->operations_a[index],
        .operation_b = g->operations_b[index],
        .m = size_at(g->sizes->m, index),
        .n = size_at(g->sizes->n, index),
        .k = size_at(g->sizes->k, index),
        .alpha = advanced(g->alphas, (uint64_t)index, scalar_size),
        .beta = advanced(g->betas, (uint64_t)index, scalar_size),
        .a = {advanced(g->a, products_before, sizeof(void *)), type, size_at(g->sizes->lda, index),
              0},
        .b = {advanced(g->b, products_before, sizeof(void *)), type, size_at(g->sizes->ldb, index),
              0},
        .c = {advanced(g->c, products_before, sizeof(void *)), type, size_at(g->sizes->ldc, index),
              0},
        .indirect = true,
        .batch = size_at(g->sizes->products, index),
        .compute = g->compute,
        .algorithm = CUBLAS_GEMM_DEFAULT,
    };
}

static bool are_valid(const struct groups *g)
{
    if (g->count <= 0)
        return !g->count;
    const struct group_sizes *s = g->sizes;
    if (!g->operations_a || !g->operations_b || !s->m.array || !s->n.array || !s->k.array ||
        !s->lda.array || !s->ldb.array || !s->ldc.array || !s->products.array || !g->alphas ||
        !g->betas)
        return false;
    for (int64_t i = 0; i < g->count; i++) {
        struct gemm_call call = group_at(g, i, 0);
        if (!gemm_shape_is_valid(&call))
            return false;
    }
    return true;
}

static cublasStatus_t submit_groups(cublasHandle_t handle, const struct groups *groups)
{
    struct blas settings;
    cublasStatus_t status = blas_settings(handle, &settings);
    if (status)
        return status;
    if (settings.pointer_mode != CUBLAS_POINTER_MODE_HOST ||
        !is_grouped_product(groups->compute, groups->types[0], groups->types[1], groups->types[2]))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (!are_valid(groups))
        return CUBLAS_STATUS_INVALID_VALUE;
    uint64_t products = 0;
    for (int64_t i = 0; i < groups->count && !status; i++) {
        struct gemm_call call = group_at(groups, i, products);
        status = gemm_submit(handle, &call);
        products += (uint64_t)call.batch;
    }
    return status;
}

/* clang-format off */
#define SHAPES(Int) cublasHandle_t handle, const cublasOperation_t ops_a[], \
    const cublasOperation_t ops_b[], const Int m[], const Int n[], const Int k[]
#define SUBMIT_GROUPS(a_type, b_type, c_type, compute) \
    { \
        struct groups groups = {ops_a, ops_b, ALL_SIZES(m, n, k, lda, ldb, ldc, sizes), alphas, \
                                betas, a, b, c, {a_type, b_type, c_type}, compute, count}; \
        return submit_groups(handle, &groups); \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses): Int and T are types */
#define GROUPED(function, _, Int, T, compute) \
    cublasStatus_t function(SHAPES(Int), const T alphas[], const T *const a[], const Int lda[], \
                            const T *const b[], const Int ldb[], const T betas[], T *const c[], \
                            const Int ldc[], Int count, const Int sizes[]) \
    SUBMIT_GROUPS(TYPE_OF(T), TYPE_OF(T), TYPE_OF(T), compute)

#define GROUPED_EX(function, _, Int, ...) \
    cublasStatus_t function(SHAPES(Int), const void *alphas, const void *const a[], \
                            cudaDataType a_type, const Int lda[], const void *const b[], \
                            cudaDataType b_type, const Int ldb[], const void *betas, \
                            void *const c[], cudaDataType c_type, const Int ldc[], Int count, \
                            const Int sizes[], cublasComputeType_t compute) \
    SUBMIT_GROUPS(a_type, b_type, c_type, compute)
/* NOLINTEND(bugprone-macro-parentheses) */

BOTH_WIDTHS(GROUPED, SgemmGroupedBatched, float, CUBLAS_COMPUTE_32F)
BOTH_WIDTHS(GROUPED, DgemmGroupedBatched, double, CUBLAS_COMPUTE_64F)
BOTH_WIDTHS(GROUPED_EX, GemmGroupedBatchedEx, )
/* clang-format on */
