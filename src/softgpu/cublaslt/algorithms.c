/* Questions about the device's one algorithm. */
#include "softgpu/cublaslt/matmul.h"
/* After the exports. */
#include <string.h>

enum {
    ONLY_ID = 0,
    EVERY_POINTER_MODE = 2 * CUBLASLT_POINTER_MODE_MASK_ALPHA_DEVICE_VECTOR_BETA_HOST - 1,
    EVERY_EPILOGUE = 2 * CUBLASLT_EPILOGUE_BGRADB - 1,
};

static void give_needs(cublasLtMatmulHeuristicResult_t *result)
{
    result->workspaceSize = 0;
    result->state = CUBLAS_STATUS_SUCCESS;
    result->wavesCount = 1;
}

static bool suits(const struct lt_preference *preference, const struct lt_types *types)
{
    /* The alignment of one element goes without saying. */
    for (int i = 0; i < LT_OPERANDS; i++)
        if (matmul_alignment(types, i) > type_size(types->operands[i]) &&
            preference->alignments[i] % matmul_alignment(types, i))
            return false;
    return preference->implementations & CUBLASLT_NUMERICAL_IMPL_FLAGS_OP_TYPE_MASK &&
           !(preference->most_waves > 0 && preference->most_waves < 1);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t given, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int *count)
{
    const struct lt_preference *preference = (const struct lt_preference *)given;
    struct lt_product product;
    *count = 0;
    cublasStatus_t status = wanted > 0 ? matmul_describe(&product, handle, operation, a, b, c, d)
                                       : CUBLAS_STATUS_INVALID_VALUE;
    if (!status && preference->search_mode == CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID)
        status = matmul_check_algorithm(&product, &results[0].algo);
    if (status)
        return status;
    struct lt_types types = lt_types_of(&product);
    if (!suits(preference, &types))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    struct lt_algorithm algorithm = matmul_algorithm(&types);
    memcpy(&results[0].algo, &algorithm, sizeof algorithm);
    give_needs(&results[0]);
    *count = 1;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                       cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                       const cublasLtMatmulAlgo_t *algorithm,
                                       cublasLtMatmulHeuristicResult_t *result)
{
    struct lt_product product;
    cublasStatus_t status = matmul_describe(&product, handle, operation, a, b, c, d);
    if (!status)
        status = matmul_check_algorithm(&product, algorithm);
    if (!status)
        give_needs(result);
    return status;
}

static cublasStatus_t check_types(cublasLtHandle_t handle, const struct lt_types *types)
{
    cublasStatus_t status = matmul_check_handle(handle);
    return status || matmul_has_types(types) ? status : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulAlgoGetIds(cublasLtHandle_t handle, cublasComputeType_t compute,
                                        cudaDataType scale, cudaDataType a, cudaDataType b,
                                        cudaDataType c, cudaDataType d, int wanted, int ids[],
                                        int *count)
{
    cublasStatus_t status =
        wanted > 0 ? check_types(handle, &(struct lt_types){compute, scale, {a, b, c, d}})
                   : CUBLAS_STATUS_INVALID_VALUE;
    *count = !status;
    if (!status)
        ids[0] = ONLY_ID;
    return status;
}

cublasStatus_t cublasLtMatmulAlgoInit(cublasLtHandle_t handle, cublasComputeType_t compute,
                                      cudaDataType scale, cudaDataType a, cudaDataType b,
                                      cudaDataType c, cudaDataType d, int id,
                                      cublasLtMatmulAlgo_t *result)
{
    struct lt_types types = {compute, scale, {a, b, c, d}};
    cublasStatus_t status =
        id == ONLY_ID ? check_types(handle, &types) : CUBLAS_STATUS_INVALID_VALUE;
    struct lt_algorithm algorithm = matmul_algorithm(&types);
    if (!status)
        memcpy(result, &algorithm, sizeof algorithm);
    return status;
}

/* Returns its size, which is 0 for an empty list, or -1 if there is no such capability. */
static int find_capability(const struct lt_types *types, int attribute, uint64_t *value)
{
    switch (attribute) {
    case CUBLASLT_ALGO_CAP_TILE_IDS:
    case CUBLASLT_ALGO_CAP_STAGES_IDS:
        return 0;
    case CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS:
        *value = CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA;
        return sizeof(uint64_t);
    case CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT:
    case CUBLASLT_ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT:
    case CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT:
        *value = 1;
        break;
    case CUBLASLT_ALGO_CAP_POINTER_MODE_MASK:
        *value = types->operands[LT_D] == CUDA_R_8I
                     ? EVERY_POINTER_MODE
                     : CUBLASLT_POINTER_MODE_MASK_HOST | CUBLASLT_POINTER_MODE_MASK_DEVICE;
        break;
    case CUBLASLT_ALGO_CAP_EPILOGUE_MASK:
        *value = lt_is_complex(types->scale) || types->scale == CUDA_R_32I
                     ? CUBLASLT_EPILOGUE_DEFAULT
                     : EVERY_EPILOGUE;
        break;
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES:
        *value = matmul_alignment(types, attribute - CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES);
        break;
    case CUBLASLT_ALGO_CAP_SPLITK_SUPPORT:
    case CUBLASLT_ALGO_CAP_REDUCTION_SCHEME_MASK:
    case CUBLASLT_ALGO_CAP_CTA_SWIZZLING_SUPPORT:
    case CUBLASLT_ALGO_CAP_UPLO_SUPPORT:
    case CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX:
    case CUBLASLT_ALGO_CAP_CUSTOM_MEMORY_ORDER:
    case CUBLASLT_ALGO_CAP_LD_NEGATIVE:
    case CUBLASLT_ALGO_CAP_FLOATING_POINT_EMULATION_SUPPORT:
        break;
    default:
        return -1;
    }
    return sizeof(uint32_t);
}

cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t *given,
                                                 cublasLtMatmulAlgoCapAttributes_t attribute,
                                                 void *result, size_t size, size_t *written)
{
    struct lt_algorithm algorithm;
    memcpy(&algorithm, given, sizeof algorithm);
    uint64_t value = 0;
    int found = find_capability(&algorithm.types, attribute, &value);
    if (found < 0 || (size && found && size != (size_t)found))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (size)
        memcpy(result, &value, found);
    *written = found;
    return CUBLAS_STATUS_SUCCESS;
}

/* Nothing is slow enough to be cached here, so the capacity is only kept. */
static _Atomic size_t cache_capacity = 8192;

cublasStatus_t cublasLtHeuristicsCacheGetCapacity(size_t *capacity)
{
    *capacity = cache_capacity;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtHeuristicsCacheSetCapacity(size_t capacity)
{
    cache_capacity = capacity;
    return CUBLAS_STATUS_SUCCESS;
}
