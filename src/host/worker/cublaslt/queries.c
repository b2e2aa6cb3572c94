/* Questions about algorithms, each on a job's thread. */
#include <stdlib.h>

#include "api/cublaslt/known.h"
#include "generated/api/cublaslt/host.h"
#include "host/worker/cublaslt/algorithms.h"
#include "host/worker/cublaslt/descriptors.h"

/* No pointer of a question has been checked. The library only looks at how they are aligned. */
static cublasStatus_t make_descriptors(struct host_descriptors *made,
                                       const struct lt_product *given)
{
    struct lt_product product = *given;
    lt_forget_addresses(&product);
    return descriptors_of_product(made, &product);
}

static struct lt_needs needs_of(const cublasLtMatmulHeuristicResult_t *result)
{
    return (struct lt_needs){result->workspaceSize, result->state, result->wavesCount};
}

cublasStatus_t lt_suggest(cublasLtHandle_t handle, const struct lt_product *product,
                          const struct lt_preference *preference, const struct lt_algorithm *only,
                          int wanted, struct lt_suggestion *suggestions, int *count)
{
    bool is_limited = preference->search_mode == CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID;
    if (wanted <= 0 || (is_limited && !only))
        return CUBLAS_STATUS_INVALID_VALUE;
    cublasLtMatmulHeuristicResult_t *results = calloc(wanted, sizeof *results);
    struct host_descriptors made = {0};
    cublasStatus_t status = results ? make_descriptors(&made, product) : CUBLAS_STATUS_ALLOC_FAILED;
    if (!status)
        status = descriptors_of_preference(&made, preference);
    if (!status && is_limited)
        status = algorithm_build(handle, only, &results[0].algo);
    if (!status)
        status = host_cublaslt.cublasLtMatmulAlgoGetHeuristic(
            handle, made.operation, made.layouts[LT_A], made.layouts[LT_B], made.layouts[LT_C],
            made.layouts[LT_D], made.preference, wanted, results, count);
    struct lt_types types = lt_types_of(product);
    for (int i = 0; !status && i < *count; i++)
        suggestions[i] = (struct lt_suggestion){algorithm_describe(&results[i].algo, &types),
                                                needs_of(&results[i])};
    descriptors_destroy(&made);
    free(results);
    return status;
}

cublasStatus_t lt_check(cublasLtHandle_t handle, const struct lt_product *product,
                        const struct lt_algorithm *algorithm, struct lt_needs *needs)
{
    struct host_descriptors made = {0};
    cublasLtMatmulHeuristicResult_t result = {0};
    cublasStatus_t status = make_descriptors(&made, product);
    if (!status)
        status = algorithm_build(handle, algorithm, &result.algo);
    if (!status)
        status = host_cublaslt.cublasLtMatmulAlgoCheck(handle, made.operation, made.layouts[LT_A],
                                                       made.layouts[LT_B], made.layouts[LT_C],
                                                       made.layouts[LT_D], &result.algo, &result);
    if (!status)
        *needs = needs_of(&result);
    descriptors_destroy(&made);
    return status;
}

cublasStatus_t lt_list_algorithms(cublasLtHandle_t handle, const struct lt_types *types, int wanted,
                                  int *ids, int *count)
{
    cublasStatus_t status =
        wanted <= 0 ? CUBLAS_STATUS_INVALID_VALUE : lt_unknown_in_types(types).status;
    const int32_t *of = types->operands;
    return status ? status
                  : host_cublaslt.cublasLtMatmulAlgoGetIds(handle, types->compute, types->scale,
                                                           of[LT_A], of[LT_B], of[LT_C], of[LT_D],
                                                           wanted, ids, count);
}

cublasStatus_t lt_start_algorithm(cublasLtHandle_t handle, const struct lt_types *types, int id,
                                  struct lt_algorithm *algorithm)
{
    cublasLtMatmulAlgo_t real;
    cublasStatus_t status = algorithm_start(handle, types, id, &real);
    if (!status)
        *algorithm = algorithm_describe(&real, types);
    return status;
}

/* For one that an earlier run has stored. The program's question comes with no handle. */
static cublasStatus_t start_with_own_handle(const struct lt_algorithm *algorithm,
                                            cublasLtMatmulAlgo_t *real)
{
    cublasLtHandle_t handle;
    cublasStatus_t status = host_cublaslt.cublasLtCreate(&handle);
    if (status)
        return status;
    status = algorithm_start(handle, &algorithm->types, algorithm->id, real);
    host_cublaslt.cublasLtDestroy(handle);
    return status;
}

cublasStatus_t lt_capability(const struct lt_algorithm *algorithm, int attribute, void *value,
                             size_t size, size_t *written)
{
    /* A newer library's may be a pointer. */
    if (algorithm->mark != LT_ALGORITHM_MARK || attribute < 0 ||
        attribute > CUBLASLT_ALGO_CAP_FLOATING_POINT_EMULATION_SUPPORT)
        return CUBLAS_STATUS_INVALID_VALUE;
    cublasLtMatmulAlgo_t real;
    cublasStatus_t status = algorithm_recall(algorithm, &real)
                                ? CUBLAS_STATUS_SUCCESS
                                : start_with_own_handle(algorithm, &real);
    return status ? status
                  : host_cublaslt.cublasLtMatmulAlgoCapGetAttribute(&real, attribute, value, size,
                                                                    written);
}
