/*
 * Products and transforms. The core has checked each pointer that is a parameter, and those replace
 * whatever the descriptors hold. Where the library reads a scalar on the host, it gets our copy.
 */
#include "api/cublaslt/known.h"
#include "generated/api/cublaslt/host.h"
#include "host/worker/cublaslt/algorithms.h"
#include "host/worker/cublaslt/descriptors.h"

/*
 * False if the second plane is at NULL, behind which no span is checked, or if the matrix would be
 * interleaved, and so twice as long as what was checked.
 */
static bool place_planes(struct lt_layout *layout, const void *real, const void *imaginary)
{
    if (!layout->plane_offset)
        return true;
    if (real && !imaginary)
        return false;
    layout->plane_offset =
        real ? (int64_t)((uintptr_t)imaginary - (uintptr_t)real) : LT_FULL_ALIGNMENT;
    return layout->plane_offset != 0;
}

/* In a word of such a scalar. An integer has none, as it has no negative zero. */
static uint64_t sign_bits(int32_t type)
{
    switch (type) {
    case CUDA_R_16F:
        return UINT64_C(1) << 15;
    case CUDA_R_32F:
        return UINT64_C(1) << 31;
    case CUDA_C_32F:
        return UINT64_C(1) << 31 | UINT64_C(1) << 63;
    case CUDA_R_64F:
    case CUDA_C_64F:
        return UINT64_C(1) << 63;
    default:
        return 0;
    }
}

static bool is_zero(const uint64_t words[2], int32_t type)
{
    return !((words[0] | words[1]) & ~sign_bits(type));
}

/*
 * No span is checked behind NULL, from which a stride could lead anywhere. So it is not left to the
 * library to refuse one that it would use. The statuses are the library's.
 */
static cublasStatus_t check_presence(const struct lt_operation *operation,
                                     const struct lt_scalars *scalars, const void *alpha,
                                     const void *beta, const void *c)
{
    for (int i = 0; i < LT_SCALES; i++)
        if (operation->scale_modes[i] && !operation->pointers[i])
            return CUBLAS_STATUS_INVALID_VALUE;
    int32_t mode = operation->pointer_mode;
    bool needs_c = lt_beta_is_on_device(mode) || !is_zero(scalars->beta, operation->scale_type);
    if ((needs_c && !c) || (mode > CUBLASLT_POINTER_MODE_DEVICE && !alpha) ||
        (mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR && !beta) ||
        (operation->epilogue & LT_WITH_BIAS && !operation->pointers[LT_BIAS]))
        return CUBLAS_STATUS_INVALID_VALUE;
    return operation->epilogue & LT_WITH_AUX && !operation->pointers[LT_AUX]
               ? CUBLAS_STATUS_NOT_SUPPORTED
               : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t lt_multiply(cublasLtHandle_t handle, const struct lt_product *product,
                           const struct lt_algorithm *algorithm,
                           const struct lt_scalars *host_scalars, const void *alpha,
                           const void *beta, const void *a, const void *b, const void *c, void *d,
                           const void *a_imaginary, const void *b_imaginary,
                           const void *c_imaginary, void *d_imaginary, void *bias, void *aux,
                           const void *a_scale, const void *b_scale, const void *c_scale,
                           const void *d_scale, const void *aux_scale, void *d_out_scale,
                           void *d_amax, void *aux_amax, void *mantissa_bits, void *workspace,
                           size_t workspace_size, int was_accepted, cudaStream_t stream)
{
    (void)was_accepted;
    const void *pointers[LT_POINTERS] = {[LT_A_SCALE] = a_scale,     [LT_B_SCALE] = b_scale,
                                         [LT_C_SCALE] = c_scale,     [LT_D_SCALE] = d_scale,
                                         [LT_AUX_SCALE] = aux_scale, [LT_D_OUT_SCALE] = d_out_scale,
                                         [LT_BIAS] = bias,           [LT_AUX] = aux,
                                         [LT_D_AMAX] = d_amax,       [LT_AUX_AMAX] = aux_amax};
    struct lt_product placed = *product;
    for (int i = 0; i < LT_POINTERS; i++)
        placed.operation.pointers[i] = product->operation.pointers[i] ? (uintptr_t)pointers[i] : 0;
    placed.emulation.mantissa_bits = (uintptr_t)mantissa_bits;
    if ((workspace_size && !workspace) || !place_planes(&placed.layouts[LT_A], a, a_imaginary) ||
        !place_planes(&placed.layouts[LT_B], b, b_imaginary) ||
        !place_planes(&placed.layouts[LT_C], c, c_imaginary) ||
        !place_planes(&placed.layouts[LT_D], d, d_imaginary))
        return CUBLAS_STATUS_INVALID_VALUE;

    struct host_descriptors made = {0};
    cublasLtMatmulAlgo_t real;
    cublasStatus_t status = descriptors_of_product(&made, &placed);
    if (!status)
        status = check_presence(&placed.operation, host_scalars, alpha, beta, c);
    if (!status && algorithm) {
        status = algorithm_build(handle, algorithm, &real);
        /* As the library has it, only a check calls an algorithm invalid. */
        if (status == CUBLAS_STATUS_INVALID_VALUE)
            status = CUBLAS_STATUS_NOT_SUPPORTED;
    }
    _Alignas(cuDoubleComplex) struct lt_scalars scalars = *host_scalars;
    int32_t mode = product->operation.pointer_mode;
    if (!status)
        status = host_cublaslt.cublasLtMatmul(
            handle, made.operation, lt_alpha_is_on_host(mode) ? scalars.alpha : alpha, a,
            made.layouts[LT_A], b, made.layouts[LT_B],
            lt_beta_is_on_device(mode) ? beta : scalars.beta, c, made.layouts[LT_C], d,
            made.layouts[LT_D], algorithm ? &real : NULL, workspace, workspace_size, stream);
    descriptors_destroy(&made);
    return status;
}

cublasStatus_t lt_transform(cublasLtHandle_t handle, const struct lt_transform *transform,
                            const struct lt_scalars *host_scalars, const void *alpha,
                            const void *beta, const void *a, const void *b, void *c,
                            const void *a_imaginary, const void *b_imaginary, void *c_imaginary,
                            int was_accepted, cudaStream_t stream)
{
    (void)was_accepted;
    struct lt_transform placed = *transform;
    if (!place_planes(&placed.layouts[LT_A], a, a_imaginary) ||
        !place_planes(&placed.layouts[LT_B], b, b_imaginary) ||
        !place_planes(&placed.layouts[LT_C], c, c_imaginary))
        return CUBLAS_STATUS_INVALID_VALUE;

    struct host_descriptors made = {0};
    cublasStatus_t status = descriptors_of_transform(&made, &placed);
    _Alignas(cuDoubleComplex) struct lt_scalars scalars = *host_scalars;
    bool is_on_host = lt_alpha_is_on_host(transform->transformation.pointer_mode);
    if (!status)
        status = host_cublaslt.cublasLtMatrixTransform(
            handle, made.transformation, is_on_host ? scalars.alpha : alpha, a,
            a ? made.layouts[LT_A] : NULL, is_on_host ? scalars.beta : beta, b,
            b ? made.layouts[LT_B] : NULL, c, made.layouts[LT_C], stream);
    descriptors_destroy(&made);
    return status;
}
