#include "host/worker/cublaslt/algorithms.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "api/cublaslt/known.h"
#include "base/hash.h"
#include "generated/api/cublaslt/host.h"
#include "host/worker/cublaslt/descriptors.h"

enum {
    /* Any further ones are made again from their attributes. */
    MOST_KEPT = 32768,
    LONGEST_LIST = 4096,
};

struct kept {
    struct lt_algorithm described;
    cublasLtMatmulAlgo_t real;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;
static unsigned kept_count;

/* By all that a program cannot configure. */
static int compare(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct lt_algorithm, splits));
}

static void keep(const struct lt_algorithm *described, const cublasLtMatmulAlgo_t *real)
{
    pthread_mutex_lock(&lock);
    bool is_wanted = kept_count < MOST_KEPT && !tfind(described, &tree, compare);
    struct kept *kept = is_wanted ? malloc(sizeof *kept) : NULL;
    if (kept)
        *kept = (struct kept){*described, *real};
    if (kept && tsearch(kept, &tree, compare))
        kept_count++;
    else
        free(kept);
    pthread_mutex_unlock(&lock);
}

/* What is kept never changes. */
static const struct kept *find(const struct lt_algorithm *algorithm)
{
    pthread_mutex_lock(&lock);
    const struct kept *const *node = tfind(algorithm, &tree, compare);
    const struct kept *kept = node ? *node : NULL;
    pthread_mutex_unlock(&lock);
    return kept;
}

/* An attribute that an older library lacks is 0. */
static struct lt_algorithm read_attributes(const cublasLtMatmulAlgo_t *real)
{
    struct lt_algorithm described = {.mark = LT_ALGORITHM_MARK};
    size_t written;
    for (const struct lt_attribute *each = lt_attributes; each < LT_ATTRIBUTES_END; each++)
        if (each->kind == LT_ALGORITHM)
            host_cublaslt.cublasLtMatmulAlgoConfigGetAttribute(
                real, each->number, (char *)&described + each->offset, each->size, &written);
    return described;
}

struct lt_algorithm algorithm_describe(const cublasLtMatmulAlgo_t *real,
                                       const struct lt_types *types)
{
    struct lt_algorithm described = read_attributes(real);
    described.types = *types;
    /* The same in every worker, so that a stored algorithm finds its own again. */
    described.origin = hash_bytes(real, sizeof *real) >> 32;
    keep(&described, real);
    return described;
}

cublasStatus_t algorithm_start(cublasLtHandle_t handle, const struct lt_types *types, int id,
                               cublasLtMatmulAlgo_t *real)
{
    cublasStatus_t status =
        id < 0 ? CUBLAS_STATUS_INVALID_VALUE : lt_unknown_in_types(types).status;
    const int32_t *of = types->operands;
    /* The library leaves some of the bytes as they were. */
    *real = (cublasLtMatmulAlgo_t){0};
    return status ? status
                  : host_cublaslt.cublasLtMatmulAlgoInit(handle, types->compute, types->scale,
                                                         of[LT_A], of[LT_B], of[LT_C], of[LT_D], id,
                                                         real);
}

bool algorithm_recall(const struct lt_algorithm *algorithm, cublasLtMatmulAlgo_t *real)
{
    const struct kept *kept = find(algorithm);
    if (kept)
        *real = kept->real;
    return kept;
}

static bool is_listed(const cublasLtMatmulAlgo_t *real, cublasLtMatmulAlgoCapAttributes_t list,
                      uint32_t value)
{
    uint32_t values[LONGEST_LIST];
    size_t size = 0;
    if (host_cublaslt.cublasLtMatmulAlgoCapGetAttribute(real, list, values, sizeof values, &size))
        return false;
    for (size_t i = 0; i < size / sizeof *values; i++)
        if (values[i] == value)
            return true;
    return false;
}

static uint32_t last_option(const cublasLtMatmulAlgo_t *real)
{
    uint32_t last = 0;
    size_t size;
    host_cublaslt.cublasLtMatmulAlgoCapGetAttribute(real, CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX,
                                                    &last, sizeof last, &size);
    return last;
}

/* The library indexes tables with some of these before it checks them. */
static bool is_in_range(const cublasLtMatmulAlgo_t *real, int attribute, uint32_t value)
{
    switch (attribute) {
    case CUBLASLT_ALGO_CONFIG_TILE_ID:
        return is_listed(real, CUBLASLT_ALGO_CAP_TILE_IDS, value);
    case CUBLASLT_ALGO_CONFIG_STAGES_ID:
        return is_listed(real, CUBLASLT_ALGO_CAP_STAGES_IDS, value);
    case CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION:
        return value <= last_option(real);
    case CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME:
        return value <= CUBLASLT_REDUCTION_SCHEME_MASK;
    case CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING:
        return value <= 1;
    case CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID:
        return value < CUBLASLT_MATMUL_INNER_SHAPE_END;
    case CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID:
        return value < CUBLASLT_CLUSTER_SHAPE_END;
    default:
        return attribute == CUBLASLT_ALGO_CONFIG_SPLITK_NUM;
    }
}

static cublasStatus_t configure(cublasLtMatmulAlgo_t *real, const struct lt_algorithm *present,
                                const struct lt_algorithm *wanted)
{
    for (const struct lt_attribute *each = lt_attributes; each < LT_ATTRIBUTES_END; each++) {
        uint32_t value = 0, before = 0;
        if (each->kind != LT_ALGORITHM)
            continue;
        lt_attribute_get(each, wanted, &value, each->size, NULL);
        lt_attribute_get(each, present, &before, each->size, NULL);
        if (value == before)
            continue;
        if (value && !is_in_range(real, each->number, value))
            return CUBLAS_STATUS_NOT_SUPPORTED;
        if (host_cublaslt.cublasLtMatmulAlgoConfigSetAttribute(real, each->number, &value,
                                                               each->size))
            return host_lacks(each);
    }
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t algorithm_build(cublasLtHandle_t handle, const struct lt_algorithm *algorithm,
                               cublasLtMatmulAlgo_t *real)
{
    if (algorithm->mark != LT_ALGORITHM_MARK)
        return CUBLAS_STATUS_INVALID_VALUE;
    const struct kept *kept = find(algorithm);
    if (kept) {
        *real = kept->real;
        return configure(real, &kept->described, algorithm);
    }
    cublasStatus_t status = algorithm_start(handle, &algorithm->types, algorithm->id, real);
    if (status)
        return status;
    struct lt_algorithm fresh = read_attributes(real);
    return configure(real, &fresh, algorithm);
}
