/* A product or a transform is one message, which brings its descriptors. */
#include "base/hash.h"
#include "forwarders.h"
#include "guest/accepted.h"
#include "guest/cublaslt/descriptors.h"
#include "guest/extension.h"

/* What the host's status rests on, besides the descriptors. It holds no address. */
struct circumstances {
    struct lt_scalars scalars;
    uint64_t workspace_size;
    uint16_t alignments[LT_OPERANDS], alpha, beta, workspace;
    uint16_t is_in_place[LT_C + 1];
    uint32_t device;
};

/* The library tells a scalar of 0 or -0 from the others, as it then needs no operand. */
static void blur_scalar(uint64_t words[2])
{
    if ((words[0] | words[1]) & ~UINT64_C(0x8080808080808080))
        words[0] = words[1] = 1;
}

/* The last of the operands is the output. False if the handle is none. */
static bool describe(struct circumstances *found, cublasLtHandle_t handle,
                     const struct lt_scalars *scalars, const void *alpha, const void *beta,
                     const void *const *operands, int count)
{
    const struct device_info *device = extension()->device_of(handle);
    *found = (struct circumstances){.scalars = *scalars,
                                    .alpha = lt_alignment((uintptr_t)alpha),
                                    .beta = lt_alignment((uintptr_t)beta),
                                    .device = device ? device->host_ordinal : 0};
    blur_scalar(found->scalars.alpha);
    blur_scalar(found->scalars.beta);
    for (int i = 0; i < count; i++)
        found->alignments[i] = lt_alignment((uintptr_t)operands[i]);
    for (int i = 0; i < count - 1; i++)
        found->is_in_place[i] = operands[i] == operands[count - 1];
    return device;
}

/* Copies a scalar that is on the host, and leaves no pointer to it. False if it is missing. */
static bool take_scalar(const void **scalar, bool is_on_host, int32_t type, uint64_t words[2])
{
    if (!is_on_host)
        return true;
    if (!*scalar)
        return false;
    memcpy(words, *scalar, type_size(type));
    *scalar = NULL;
    return true;
}

static void *imaginary_plane(const void *real, const struct lt_layout *layout)
{
    return real && layout->plane_offset ? (void *)((uintptr_t)real + layout->plane_offset) : NULL;
}

static cublasStatus_t conclude(uint64_t hash, bool was_accepted, cublasStatus_t status)
{
    if (!status && !was_accepted)
        accepted_note(hash);
    return from_host(status);
}

cublasStatus_t bare_cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                   const void *alpha, const void *a,
                                   cublasLtMatrixLayout_t a_layout, const void *b,
                                   cublasLtMatrixLayout_t b_layout, const void *beta, const void *c,
                                   cublasLtMatrixLayout_t c_layout, void *d,
                                   cublasLtMatrixLayout_t d_layout,
                                   const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                                   size_t workspace_size, cudaStream_t stream)
{
    struct lt_product given;
    cublasStatus_t status =
        product_gather(&given, operation, a_layout, b_layout, c_layout, d_layout);
    if (status)
        return status;
    struct lt_scalars scalars = {0};
    int32_t mode = given.operation.pointer_mode, type = given.operation.scale_type;
    if (!take_scalar(&alpha, lt_alpha_is_on_host(mode), type, scalars.alpha) ||
        !take_scalar(&beta, lt_beta_is_on_host(mode), type, scalars.beta))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (!lt_beta_is_on_device(mode))
        beta = NULL;

    struct {
        struct lt_product product;
        struct lt_algorithm algorithm;
        struct circumstances circumstances;
        uint64_t has_algorithm;
    } key = {.product = given, .has_algorithm = algorithm != NULL};
    lt_forget_addresses(&key.product);
    if (algorithm)
        memcpy(&key.algorithm, algorithm, sizeof key.algorithm);
    if (!describe(&key.circumstances, handle, &scalars, alpha, beta, (const void *[]){a, b, c, d},
                  LT_OPERANDS))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    key.circumstances.workspace = lt_alignment((uintptr_t)workspace);
    key.circumstances.workspace_size = workspace_size;
    uint64_t hash = hash_bytes(&key, sizeof key);
    bool was_accepted = accepted_before(hash);

    const struct lt_layout *layouts = given.layouts;
    const uint64_t *more = given.operation.pointers;
    status = forward_lt_multiply(
        handle, &key.product, algorithm ? &key.algorithm : NULL, &scalars, alpha, beta, a, b, c, d,
        imaginary_plane(a, &layouts[LT_A]), imaginary_plane(b, &layouts[LT_B]),
        imaginary_plane(c, &layouts[LT_C]), imaginary_plane(d, &layouts[LT_D]),
        (void *)more[LT_BIAS], (void *)more[LT_AUX], (void *)more[LT_A_SCALE],
        (void *)more[LT_B_SCALE], (void *)more[LT_C_SCALE], (void *)more[LT_D_SCALE],
        (void *)more[LT_AUX_SCALE], (void *)more[LT_D_OUT_SCALE], (void *)more[LT_D_AMAX],
        (void *)more[LT_AUX_AMAX], (void *)given.emulation.mantissa_bits, workspace, workspace_size,
        was_accepted, stream);
    return conclude(hash, was_accepted, status);
}

cublasStatus_t bare_cublasLtMatrixTransform(cublasLtHandle_t handle,
                                            cublasLtMatrixTransformDesc_t transformation,
                                            const void *alpha, const void *a,
                                            cublasLtMatrixLayout_t a_layout, const void *beta,
                                            const void *b, cublasLtMatrixLayout_t b_layout, void *c,
                                            cublasLtMatrixLayout_t c_layout, cudaStream_t stream)
{
    if (!transformation || (a && !a_layout) || (b && !b_layout) || !c_layout)
        return CUBLAS_STATUS_INVALID_VALUE;
    struct {
        struct lt_transform transform;
        struct circumstances circumstances;
    } key;
    struct lt_transform *transform = &key.transform;
    memcpy(&transform->transformation, transformation, sizeof transform->transformation);
    const void *operands[] = {a, b, c}, *layouts[] = {a_layout, b_layout, c_layout};
    void *imaginary[LT_C + 1];
    for (int i = LT_A; i <= LT_C; i++) {
        struct lt_layout *layout = &transform->layouts[i];
        memcpy(layout, operands[i] ? layouts[i] : c_layout, sizeof *layout);
        imaginary[i] = imaginary_plane(operands[i], layout);
        layout->plane_offset = (int64_t)lt_alignment(layout->plane_offset);
    }
    cublasStatus_t status = refuse_unknown(lt_unknown_in_transform(transform));
    if (status)
        return status;

    /* An input that is left out needs no scalar. */
    struct lt_scalars scalars = {0};
    bool is_on_host = lt_alpha_is_on_host(transform->transformation.pointer_mode);
    int32_t type = transform->transformation.scale_type;
    if ((!take_scalar(&alpha, is_on_host, type, scalars.alpha) && a) ||
        (!take_scalar(&beta, is_on_host, type, scalars.beta) && b))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (!describe(&key.circumstances, handle, &scalars, alpha, beta, operands, COUNT_OF(operands)))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    uint64_t hash = hash_bytes(&key, sizeof key);
    bool was_accepted = accepted_before(hash);
    return conclude(hash, was_accepted,
                    forward_lt_transform(handle, transform, &scalars, alpha, beta, a, b, c,
                                         imaginary[LT_A], imaginary[LT_B], imaginary[LT_C],
                                         was_accepted, stream));
}
