/* cuBLASLt's handles, descriptors and algorithms, and what it refuses. */
#include <cublas_v2.h>
#include <string.h>

#include "lt_problem.h"

#define assert_invalid(call) assert_int_equal((call), CUBLAS_STATUS_INVALID_VALUE)
#define assert_unsupported(call) assert_int_equal((call), CUBLAS_STATUS_NOT_SUPPORTED)

static const struct shape small = {32, 16, 16, 1, {true, false}, {0}};

struct attribute {
    int number;
    size_t size; /* 0 at the end of a list */
    uint64_t first;
};

typedef cublasStatus_t setter(void *descriptor, int attribute, const void *value, size_t size);
typedef cublasStatus_t getter(void *descriptor, int attribute, void *value, size_t size,
                              size_t *written);

#define ACCESSORS(kind)                                                                          \
    static cublasStatus_t set_##kind(void *of, int name, const void *value, size_t size)         \
    {                                                                                            \
        return cublasLt##kind##SetAttribute(of, name, value, size);                              \
    }                                                                                            \
    static cublasStatus_t get_##kind(void *of, int name, void *value, size_t size, size_t *done) \
    {                                                                                            \
        return cublasLt##kind##GetAttribute(of, name, value, size, done);                        \
    }
ACCESSORS(MatmulDesc)
ACCESSORS(MatrixLayout)
ACCESSORS(MatmulPreference)
ACCESSORS(MatrixTransformDesc)
ACCESSORS(EmulationDesc)

static uint64_t mark_of(const struct attribute *attribute)
{
    return UINT64_C(0x0101010101010101) * (attribute->number + 1) >> (64 - 8 * attribute->size);
}

/* Each gets bytes of its own, so that two which overlapped would show. */
static void check_attributes(void *descriptor, setter *set, getter *get,
                             const struct attribute *all)
{
    for (const struct attribute *each = all; each->size; each++) {
        uint64_t value[2] = {0}, mark = mark_of(each);
        size_t size = 0;
        assert_ok(get(descriptor, each->number, NULL, 0, &size));
        assert_int_equal(size, each->size);
        assert_ok(get(descriptor, each->number, value, size, NULL));
        assert_int_equal(value[0], each->first);
        assert_invalid(get(descriptor, each->number, value, size + 1, &size));
        assert_invalid(get(descriptor, each->number, NULL, size, &size));
        assert_invalid(get(descriptor, each->number, value, 0, NULL));
        assert_invalid(get(NULL, each->number, value, size, &size));
        assert_invalid(set(descriptor, each->number, value, size + 1));
        assert_invalid(set(descriptor, each->number, NULL, size));
        assert_invalid(set(NULL, each->number, value, size));
        assert_ok(set(descriptor, each->number, &mark, size));
    }
    for (const struct attribute *each = all; each->size; each++) {
        uint64_t value = 0;
        size_t written = 0;
        assert_ok(get(descriptor, each->number, &value, each->size, &written));
        assert_int_equal(value, mark_of(each));
        assert_int_equal(written, each->size);
    }
    size_t size;
    assert_invalid(get(descriptor, 999, NULL, 0, &size));
}

static void a_matmul_descriptor_keeps_every_attribute(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct attribute all[] = {
        {0, 4, CUBLAS_COMPUTE_64F}, {1, 4, CUDA_R_64F}, {2, 4, 0}, {3, 4, 0}, {4, 4, 0}, {5, 4, 0},
        {6, 4, CUBLAS_FILL_MODE_FULL}, {7, 4, CUBLASLT_EPILOGUE_DEFAULT}, {8, 8, 0}, {10, 8, 0},
        {11, 8, 0}, {12, 8, 0}, {13, 8, 0}, {14, 8, 0}, {15, 4, 0}, {17, 8, 0}, {18, 8, 0},
        {19, 8, 0}, {20, 8, 0}, {21, 8, 0}, {22, 4, UINT32_MAX}, {23, 8, 0}, {24, 8, 0}, {25, 1, 0},
        {26, 4, UINT32_MAX}, {31, 4, 0}, {32, 4, 0}, {33, 4, 0}, {34, 4, 0}, {35, 4, 0}, {36, 8, 0},
        {37, 4, 0}, {38, 8, 0}, {0}};
    /* clang-format on */
    cublasLtMatmulDesc_t made;
    cublasLtMatmulDescOpaque_t own;
    memset(&own, 0xee, sizeof own);
    assert_ok(cublasLtMatmulDescCreate(&made, CUBLAS_COMPUTE_64F, CUDA_R_64F));
    assert_ok(cublasLtMatmulDescInit(&own, CUBLAS_COMPUTE_64F, CUDA_R_64F));
    check_attributes(made, set_MatmulDesc, get_MatmulDesc, all);
    check_attributes(&own, set_MatmulDesc, get_MatmulDesc, all);
    assert_ok(cublasLtMatmulDescDestroy(made));
    assert_ok(cublasLtMatmulDescDestroy(NULL));
    assert_int_equal(cublasLtMatmulDescInit_internal(&own, 8, CUBLAS_COMPUTE_64F, CUDA_R_64F),
                     CUBLAS_STATUS_ALLOC_FAILED);
}

static void the_other_descriptors_keep_every_attribute(void **state)
{
    (void)state;
    /* clang-format off */
    static const struct attribute of_layout[] = {
        {0, 4, CUDA_R_16F}, {1, 4, 0}, {2, 8, 3}, {3, 8, 4}, {4, 8, 5}, {5, 4, 1}, {6, 8, 0},
        {7, 8, 0}, {8, 4, 0}, {0}};
    static const struct attribute of_preference[] = {
        {0, 4, 0}, {1, 8, 0}, {3, 4, CUBLASLT_REDUCTION_SCHEME_MASK}, {5, 4, 256}, {6, 4, 256},
        {7, 4, 256}, {8, 4, 256}, {9, 4, 0}, {12, 8, UINT64_MAX}, {0}};
    static const struct attribute of_transform[] = {
        {0, 4, CUDA_R_16F}, {1, 4, 0}, {2, 4, 0}, {3, 4, 0}, {0}};
    static const struct attribute of_emulation[] = {
        {0, 4, 0}, {1, 4, 0xffff}, {2, 4, 0}, {3, 4, 0}, {4, 4, 0}, {5, 8, 0}, {0}};
    /* clang-format on */
    cublasLtMatrixLayoutOpaque_t layout;
    cublasLtMatmulPreferenceOpaque_t preference;
    cublasLtMatrixTransformDescOpaque_t transform;
    cublasLtEmulationDescOpaque_t emulation;
    assert_ok(cublasLtMatrixLayoutInit(&layout, CUDA_R_16F, 3, 4, 5));
    assert_ok(cublasLtMatmulPreferenceInit(&preference));
    assert_ok(cublasLtMatrixTransformDescInit(&transform, CUDA_R_16F));
    assert_ok(cublasLtEmulationDescInit(&emulation));
    check_attributes(&layout, set_MatrixLayout, get_MatrixLayout, of_layout);
    check_attributes(&preference, set_MatmulPreference, get_MatmulPreference, of_preference);
    check_attributes(&transform, set_MatrixTransformDesc, get_MatrixTransformDesc, of_transform);
    check_attributes(&emulation, set_EmulationDesc, get_EmulationDesc, of_emulation);
}

static void an_emulation_descriptor_travels_with_its_product(void **state)
{
    struct problem problem;
    problem_create(&problem, *state,
                   (struct types){CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT,
                                  CUDA_R_64F,
                                  {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F}},
                   small);
    cublasLtEmulationDesc_t emulation;
    assert_ok(cublasLtEmulationDescCreate(&emulation));
    SET(&problem, EMULATION_DESCRIPTOR, cublasLtEmulationDesc_t, emulation);
    assert_ok(set_EmulationDesc(emulation,
                                CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_BIT_COUNT_POINTER,
                                &words, sizeof words));
    problem_expect(&problem, 2, -1);
    problem_check(&problem, 0);
    assert_computed(device_word(words) != 0, true);
    assert_ok(cublasLtEmulationDescDestroy(emulation));
    problem_free(&problem);
}

static void a_cublas_handle_serves_and_keeps_its_own_settings(void **state)
{
    (void)state;
    cublasHandle_t blas;
    assert_ok(cublasCreate(&blas));
    assert_ok(cublasSetStream(blas, other_stream));
    assert_ok(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    assert_ok(cublasSscal(blas, 1, (float *)words, (float *)words + 1, 1));
    struct problem problem;
    problem_create(&problem, (cublasLtHandle_t)blas, floats, (struct shape){13, 7, 5, 1, {0}, {0}});
    problem_expect(&problem, 2, -1);
    problem_check(&problem, 0);
    assert_ok(cublasSscal(blas, 1, (float *)words, (float *)words + 1, 1));
    problem_free(&problem);
    assert_ok(cublasDestroy(blas));
}

/* Twice, and after a product that differs only in this, since an answer may be remembered. */
static void assert_refused(const struct problem *problem, cublasStatus_t status)
{
    for (int i = 0; i < 2; i++)
        assert_int_equal(problem_multiply(problem, NULL), status);
    assert_ok(cudaStreamSynchronize(stream));
}

static void a_bad_pointer_is_refused_by_the_call_itself(void **state)
{
    struct problem good, bad;
    problem_create(&good, *state, halves, small);
    assert_ok(problem_multiply(&good, NULL));
    for (int i = 0; i < OPERANDS; i++) {
        bad = good;
        bad.operands[i] = NULL;
        assert_refused(&bad, CUBLAS_STATUS_INVALID_VALUE);
    }
    bad = good;
    bad.operands[D] = (char *)good.operands[D] + 1;
    assert_refused(&bad, CUBLAS_STATUS_NOT_SUPPORTED);
    bad = good;
    bad.workspace = NULL;
    assert_refused(&bad, CUBLAS_STATUS_INVALID_VALUE);
    bad.workspace = (char *)good.workspace + 16;
    bad.workspace_size /= 2;
    assert_refused(&bad, CUBLAS_STATUS_INVALID_VALUE);
    bad = good;
    bad.handle = NULL;
    assert_refused(&bad, CUBLAS_STATUS_NOT_INITIALIZED);

    bad = good;
    bad.operands[C] = NULL;
    problem_set_scalars(&bad, 1, 0);
    assert_ok(problem_multiply(&bad, NULL));
    bad.beta = &(float){-0.0f};
    assert_ok(problem_multiply(&bad, NULL));
    problem_set_scalars(&bad, 1, 1);
    assert_refused(&bad, CUBLAS_STATUS_INVALID_VALUE);

    SET_LAYOUT(good.layouts[C], LD, int64_t, small.m);
    assert_ok(problem_multiply(&good, NULL));
    good.operands[C] = good.operands[D];
    assert_refused(&good, CUBLAS_STATUS_INVALID_VALUE);
    problem_free(&good);
}

static void bad_descriptors_are_refused_by_the_call_itself(void **state)
{
    static const struct {
        int operand, attribute; /* the operation's, for OPERANDS */
        int64_t value;
        cublasStatus_t status;
    } faults[] = {
        {A, CUBLASLT_MATRIX_LAYOUT_ROWS, 8, CUBLAS_STATUS_INVALID_VALUE},
        {A, CUBLASLT_MATRIX_LAYOUT_LD, 8, CUBLAS_STATUS_INVALID_VALUE},
        {A, CUBLASLT_MATRIX_LAYOUT_LD, -32, CUBLAS_STATUS_INVALID_VALUE},
        {A, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2, CUBLAS_STATUS_INVALID_VALUE},
        {A, CUBLASLT_MATRIX_LAYOUT_TYPE, CUDA_R_8U, CUBLAS_STATUS_NOT_SUPPORTED},
        {B, CUBLASLT_MATRIX_LAYOUT_TYPE, CUDA_R_8U, CUBLAS_STATUS_INVALID_VALUE},
        {C, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW, CUBLAS_STATUS_INVALID_VALUE},
        {OPERANDS, CUBLASLT_MATMUL_DESC_SCALE_TYPE, CUDA_R_64F, CUBLAS_STATUS_INVALID_VALUE},
        {OPERANDS, CUBLASLT_MATMUL_DESC_TRANSC, CUBLAS_OP_T, CUBLAS_STATUS_NOT_SUPPORTED},
        {OPERANDS, CUBLASLT_MATMUL_DESC_POINTER_MODE, 5, CUBLAS_STATUS_INVALID_VALUE},
        {OPERANDS, CUBLASLT_MATMUL_DESC_FAST_ACCUM, 1, CUBLAS_STATUS_INVALID_VALUE},
        {OPERANDS, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, 4096, CUBLAS_STATUS_INVALID_VALUE},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        struct problem problem;
        problem_create(&problem, *state, floats, small);
        bool is_layout = faults[i].operand < OPERANDS;
        void *descriptor =
            is_layout ? (void *)problem.layouts[faults[i].operand] : problem.operation;
        size_t size;
        assert_ok((is_layout ? get_MatrixLayout : get_MatmulDesc)(descriptor, faults[i].attribute,
                                                                  NULL, 0, &size));
        assert_ok((is_layout ? set_MatrixLayout : set_MatmulDesc)(descriptor, faults[i].attribute,
                                                                  &faults[i].value, size));
        cublasLtMatmulHeuristicResult_t best;
        assert_int_equal(problem_suggest(&problem, &best), faults[i].status);
        assert_refused(&problem, faults[i].status);
        problem_free(&problem);
    }
}

static cublasStatus_t check_algorithm(const struct problem *problem,
                                      const cublasLtMatmulAlgo_t *algorithm,
                                      cublasLtMatmulHeuristicResult_t *result)
{
    const cublasLtMatrixLayout_t *layouts = problem->layouts;
    return cublasLtMatmulAlgoCheck(problem->handle, problem->operation, layouts[A], layouts[B],
                                   layouts[C], layouts[D], algorithm, result);
}

static cublasStatus_t start_algorithm(const struct problem *problem, int id,
                                      cublasLtMatmulAlgo_t *algorithm)
{
    const struct types *types = &problem->types;
    return cublasLtMatmulAlgoInit(problem->handle, types->compute, types->scale, types->operands[A],
                                  types->operands[B], types->operands[C], types->operands[D], id,
                                  algorithm);
}

/* As a tuner does, which stores an algorithm as its attributes. */
static cublasLtMatmulAlgo_t made_again(const struct problem *problem,
                                       const cublasLtMatmulAlgo_t *model)
{
    cublasLtMatmulAlgo_t algorithm;
    for (int each = CUBLASLT_ALGO_CONFIG_ID; each <= CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID;
         each++) {
        int32_t value = 0;
        size_t size;
        assert_ok(cublasLtMatmulAlgoConfigGetAttribute(model, each, NULL, 0, &size));
        assert_ok(cublasLtMatmulAlgoConfigGetAttribute(model, each, &value, size, &size));
        observe(value);
        assert_ok(each == CUBLASLT_ALGO_CONFIG_ID
                      ? start_algorithm(problem, value, &algorithm)
                      : cublasLtMatmulAlgoConfigSetAttribute(&algorithm, each, &value, size));
    }
    return algorithm;
}

static void suggested_algorithms_can_be_copied_checked_and_made_again(void **state)
{
    const struct types doubles = {
        CUBLAS_COMPUTE_64F, CUDA_R_64F, {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F}};
    const struct types all[] = {floats, halves, doubles};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        struct problem problem;
        problem_create(&problem, *state, all[i], (struct shape){64, 32, 48, 1, {true, false}, {0}});
        problem_expect(&problem, 2, -1);
        const cublasLtMatrixLayout_t *layouts = problem.layouts;
        cublasLtMatmulHeuristicResult_t results[6], checked;
        int count;
        assert_ok(cublasLtMatmulAlgoGetHeuristic(*state, problem.operation, layouts[A], layouts[B],
                                                 layouts[C], layouts[D], problem.preference, 6,
                                                 results, &count));
        observe(count);
        assert_in_range(count, 1, 6);
        for (int j = 0; j < count; j++) {
            const cublasLtMatmulAlgo_t forms[] = {results[j].algo,
                                                  made_again(&problem, &results[j].algo)};
            observe(results[j].workspaceSize);
            observe((long long)(1e6 * results[j].wavesCount));
            for (int form = 0; form < 2; form++) {
                assert_ok(check_algorithm(&problem, &forms[form], &checked));
                assert_int_equal(checked.workspaceSize, results[j].workspaceSize);
                assert_ok(problem_multiply(&problem, &forms[form]));
                problem_compare(&problem, 0);
            }
        }
        for (int j = count; j < 6; j++)
            assert_int_not_equal(results[j].state, CUBLAS_STATUS_SUCCESS);
        problem_free(&problem);
    }
}

static void algorithms_are_listed_with_their_capabilities(void **state)
{
    struct problem problem;
    problem_create(&problem, *state, floats, small);
    int ids[4] = {-1, -1, -1, -1}, count;
    assert_ok(cublasLtMatmulAlgoGetIds(*state, CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F,
                                       CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, 3, ids, &count));
    assert_in_range(count, 1, 3);
    assert_int_equal(ids[count], -1);
    for (int i = 0; i < count; i++) {
        cublasLtMatmulAlgo_t algorithm;
        uint32_t modes, tiles[1000];
        size_t size, written;
        observe(ids[i]);
        assert_ok(start_algorithm(&problem, ids[i], &algorithm));
        assert_ok(cublasLtMatmulAlgoCapGetAttribute(&algorithm, CUBLASLT_ALGO_CAP_POINTER_MODE_MASK,
                                                    &modes, sizeof modes, &written));
        assert_true(modes & CUBLASLT_POINTER_MODE_MASK_HOST);
        assert_invalid(cublasLtMatmulAlgoCapGetAttribute(
            &algorithm, CUBLASLT_ALGO_CAP_POINTER_MODE_MASK, tiles, 8, &written));
        memset(tiles, 0xff, sizeof tiles);
        assert_ok(cublasLtMatmulAlgoCapGetAttribute(&algorithm, CUBLASLT_ALGO_CAP_TILE_IDS, NULL, 0,
                                                    &size));
        assert_ok(cublasLtMatmulAlgoCapGetAttribute(&algorithm, CUBLASLT_ALGO_CAP_TILE_IDS, tiles,
                                                    sizeof tiles, &written));
        assert_int_equal(written, size);
        assert_int_equal(tiles[size / sizeof *tiles], UINT32_MAX);
        observe(size);
        observe(tiles[0]);
    }
    problem_free(&problem);
}

static void a_search_may_be_limited_to_one_algorithm(void **state)
{
    struct problem problem;
    problem_create(&problem, *state, halves, small);
    cublasLtMatmulHeuristicResult_t best, limited = {0};
    assert_ok(problem_suggest(&problem, &best));
    assert_ok(set_MatmulPreference(problem.preference, CUBLASLT_MATMUL_PREF_SEARCH_MODE,
                                   &(uint32_t){CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID},
                                   sizeof(uint32_t)));
    assert_invalid(problem_suggest(&problem, &limited));
    int32_t id, found;
    size_t size;
    assert_ok(cublasLtMatmulAlgoConfigGetAttribute(&best.algo, CUBLASLT_ALGO_CONFIG_ID, &id,
                                                   sizeof id, &size));
    assert_ok(start_algorithm(&problem, id, &limited.algo));
    assert_ok(problem_suggest(&problem, &limited));
    assert_ok(cublasLtMatmulAlgoConfigGetAttribute(&limited.algo, CUBLASLT_ALGO_CONFIG_ID, &found,
                                                   sizeof found, &size));
    assert_int_equal(found, id);
    problem_free(&problem);
}

static void an_algorithm_that_does_not_fit_is_refused(void **state)
{
    struct problem problem, other;
    problem_create(&problem, *state, floats, small);
    problem_create(&other, *state, halves, small);
    cublasLtMatmulHeuristicResult_t best, result;
    const cublasLtMatmulAlgo_t blank = {0};
    assert_ok(problem_suggest(&problem, &best));
    assert_ok(problem_multiply(&problem, &best.algo));
    assert_invalid(check_algorithm(&other, &best.algo, &result));
    assert_unsupported(problem_multiply(&other, &best.algo));
    assert_invalid(check_algorithm(&problem, &blank, &result));
    assert_unsupported(problem_multiply(&problem, &blank));
    assert_invalid(start_algorithm(&problem, 9999, &result.algo));
    assert_invalid(cublasLtMatmulAlgoConfigSetAttribute(&best.algo, CUBLASLT_ALGO_CONFIG_ID,
                                                        &(int32_t){1}, sizeof(int32_t)));
    assert_ok(cublasLtMatmulAlgoConfigSetAttribute(&best.algo, CUBLASLT_ALGO_CONFIG_STAGES_ID,
                                                   &(uint32_t){CUBLASLT_MATMUL_STAGES_768xAUTO},
                                                   sizeof(uint32_t)));
    assert_unsupported(check_algorithm(&problem, &best.algo, &result));
    assert_unsupported(problem_multiply(&problem, &best.algo));
    assert_ok(cudaStreamSynchronize(stream));
    problem_free(&problem);
    problem_free(&other);
}

static void the_library_describes_itself(void **state)
{
    (void)state;
    int major;
    size_t capacity, changed;
    assert_ok(cublasLtGetProperty(MAJOR_VERSION, &major));
    assert_int_equal(cublasLtGetVersion() / 10000, major);
    assert_int_equal(cublasLtGetCudartVersion() / 1000, major);
    assert_string_equal(cublasLtGetStatusName(CUBLAS_STATUS_NOT_SUPPORTED),
                        "CUBLAS_STATUS_NOT_SUPPORTED");
    assert_ok(cublasLtHeuristicsCacheGetCapacity(&capacity));
    assert_ok(cublasLtHeuristicsCacheSetCapacity(2 * capacity));
    assert_ok(cublasLtHeuristicsCacheGetCapacity(&changed));
    assert_int_equal(changed, 2 * capacity);
    assert_invalid(cublasLtDestroy(NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LT_TEST(a_matmul_descriptor_keeps_every_attribute),
        LT_TEST(the_other_descriptors_keep_every_attribute),
        LT_TEST(an_emulation_descriptor_travels_with_its_product),
        LT_TEST(a_cublas_handle_serves_and_keeps_its_own_settings),
        LT_TEST(a_bad_pointer_is_refused_by_the_call_itself),
        LT_TEST(bad_descriptors_are_refused_by_the_call_itself),
        LT_TEST(suggested_algorithms_can_be_copied_checked_and_made_again),
        LT_TEST(algorithms_are_listed_with_their_capabilities),
        LT_TEST(a_search_may_be_limited_to_one_algorithm),
        LT_TEST(an_algorithm_that_does_not_fit_is_refused),
        LT_TEST(the_library_describes_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
