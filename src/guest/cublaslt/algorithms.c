/* Questions about algorithms. None holds an address, so each goes to the host only once. */
#include <stdlib.h>
#include <string.h>

#include "forwarders.h"
#include "guest/cublaslt/descriptors.h"

/* Each is more than cuBLASLt has. An answer is kept at the size that was asked for. */
enum {
    MOST_SUGGESTIONS = 1024,
    MOST_IDS = 1024,
    LARGEST_CAPABILITY = 16384,
};

static void give_needs(cublasLtMatmulHeuristicResult_t *result, struct lt_needs needs)
{
    result->workspaceSize = needs.workspace_size;
    result->state = needs.state;
    result->wavesCount = needs.waves;
}

cublasStatus_t
bare_cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                    cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                    cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                    cublasLtMatmulPreference_t given, int requested,
                                    cublasLtMatmulHeuristicResult_t results[], int *count)
{
    if (!given || requested <= 0 || !results || !count)
        return CUBLAS_STATUS_INVALID_VALUE;
    *count = 0;
    struct lt_product product;
    cublasStatus_t status = product_gather(&product, operation, a, b, c, d);
    if (status)
        return status;
    lt_forget_addresses(&product);
    struct lt_preference preference;
    memcpy(&preference, given, sizeof preference);
    struct lt_algorithm only;
    bool is_limited = preference.search_mode == CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID;
    if (is_limited)
        memcpy(&only, &results[0].algo, sizeof only);

    int wanted = (int)min_u64(requested, MOST_SUGGESTIONS);
    struct lt_suggestion *suggestions = malloc(wanted * sizeof *suggestions);
    if (!suggestions)
        return CUBLAS_STATUS_ALLOC_FAILED;
    status = forward_lt_suggest(handle, &product, &preference, is_limited ? &only : NULL, wanted,
                                suggestions, count);
    for (int i = 0; i < requested && !status; i++) {
        results[i] = (cublasLtMatmulHeuristicResult_t){.state = CUBLAS_STATUS_NOT_INITIALIZED};
        if (i >= *count || i >= wanted)
            continue;
        memcpy(&results[i].algo, &suggestions[i].algorithm, sizeof results[i].algo);
        give_needs(&results[i], suggestions[i].needs);
    }
    free(suggestions);
    return from_host(status);
}

cublasStatus_t bare_cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                            cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                            cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                            const cublasLtMatmulAlgo_t *algorithm,
                                            cublasLtMatmulHeuristicResult_t *result)
{
    struct lt_product product;
    cublasStatus_t status =
        result ? product_gather(&product, operation, a, b, c, d) : CUBLAS_STATUS_INVALID_VALUE;
    if (status)
        return status;
    lt_forget_addresses(&product);
    struct lt_needs needs;
    status = forward_lt_check(handle, &product, (const struct lt_algorithm *)algorithm, &needs);
    if (!status)
        give_needs(result, needs);
    return from_host(status);
}

cublasStatus_t bare_cublasLtMatmulAlgoGetIds(cublasLtHandle_t handle, cublasComputeType_t compute,
                                             cudaDataType scale, cudaDataType a, cudaDataType b,
                                             cudaDataType c, cudaDataType d, int requested,
                                             int ids[], int *count)
{
    if (requested <= 0 || !ids || !count)
        return CUBLAS_STATUS_INVALID_VALUE;
    *count = 0;
    struct lt_types types = {compute, scale, {a, b, c, d}};
    int found[MOST_IDS], wanted = (int)min_u64(requested, MOST_IDS);
    cublasStatus_t status = forward_lt_list_algorithms(handle, &types, wanted, found, count);
    if (!status)
        memcpy(ids, found, min_u64(*count, wanted) * sizeof *ids);
    return status;
}

cublasStatus_t bare_cublasLtMatmulAlgoInit(cublasLtHandle_t handle, cublasComputeType_t compute,
                                           cudaDataType scale, cudaDataType a, cudaDataType b,
                                           cudaDataType c, cudaDataType d, int id,
                                           cublasLtMatmulAlgo_t *algorithm)
{
    struct lt_types types = {compute, scale, {a, b, c, d}};
    return forward_lt_start_algorithm(handle, &types, id, (struct lt_algorithm *)algorithm);
}

cublasStatus_t bare_cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t *given,
                                                      cublasLtMatmulAlgoCapAttributes_t attribute,
                                                      void *value, size_t size, size_t *written)
{
    if (!given || (size ? !value : !written))
        return CUBLAS_STATUS_INVALID_VALUE;
    /* How it is configured makes no difference. */
    struct lt_algorithm configured;
    memcpy(&configured, given, sizeof configured);
    struct lt_algorithm algorithm = {.mark = configured.mark,
                                     .origin = configured.origin,
                                     .types = configured.types,
                                     .id = configured.id};
    size = min_u64(size, LARGEST_CAPABILITY);
    void *room = malloc(max_u64(size, 1));
    if (!room)
        return CUBLAS_STATUS_ALLOC_FAILED;
    size_t found;
    cublasStatus_t status = forward_lt_capability(&algorithm, attribute, room, size, &found);
    if (!status && size)
        memcpy(value, room, min_u64(found, size));
    if (!status && written)
        *written = found;
    free(room);
    return status;
}
