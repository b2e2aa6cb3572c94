/*
 * cuBLASLt, on cuBLAS's handles and operands. A step draws a whole product, whose descriptors it
 * makes for itself. Bytes and FP8 are left out, as which of their shapes work depends on the GPU.
 */
#include <cublasLt.h>

#include "blas_arguments.h"

enum {
    A,
    B,
    C,
    D,
    OPERANDS
};

static const struct types {
    cublasComputeType_t compute;
    cudaDataType scale, input, output;
} all_types[] = {
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
    {CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_16F},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_32F},
    {CUBLAS_COMPUTE_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_16F},
    {CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},
};

static struct {
    struct types types;
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixTransformDescOpaque_t transform;
    cublasLtMatrixLayoutOpaque_t layouts[OPERANDS];
    int batch;
} drawn;

#define SET(kind, descriptor, attribute, type, value)                                   \
    MUST(cublasLt##kind##SetAttribute(descriptor, CUBLASLT_##attribute, &(type){value}, \
                                      sizeof(type)))

/* A NULL one would leave the step with no memory for its operands. */
static cublasLtHandle_t lt(void)
{
    cublasLtHandle_t handle = (cublasLtHandle_t)idle_blas();
    if (!handle)
        drop_step();
    return handle;
}

static cudaStream_t sound_stream(void)
{
    cudaStream_t chosen = stream();
    CUcontext own, current;
    CUstreamCaptureStatus capture;
    /* As in cuBLAS, the status in a spoilt capture depends on the kernel. */
    if (!context_is_usable() || cuStreamIsCapturing(chosen, &capture) ||
        capture == CU_STREAM_CAPTURE_STATUS_INVALIDATED || cuStreamGetCtx(chosen, &own) ||
        cuCtxGetCurrent(&current) || own != current)
        drop_step();
    return chosen;
}

static int size(void)
{
    return value(GOOD(2, 3, 8, 16, 17, 64), NEVER_BAD);
}

static void draw_layout(int operand, cudaDataType type, int rows, int columns, bool is_turned,
                        cublasLtOrder_t order, struct choices bad_leading)
{
    cublasLtMatrixLayout_t layout = &drawn.layouts[operand];
    int64_t leading = value(GOOD(64, 67, 72), bad_leading);
    rows += value(GOOD(0), BAD(-1));
    MUST(cublasLtMatrixLayoutInit(layout, type, is_turned ? columns : rows,
                                  is_turned ? rows : columns, leading));
    SET(MatrixLayout, layout, MATRIX_LAYOUT_ORDER, int32_t, order);
    SET(MatrixLayout, layout, MATRIX_LAYOUT_BATCH_COUNT, int32_t, drawn.batch);
    SET(MatrixLayout, layout, MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t, stride());
}

static cublasLtOrder_t order(void)
{
    return value(GOOD(CUBLASLT_ORDER_COL, CUBLASLT_ORDER_COL, CUBLASLT_ORDER_ROW), NEVER_BAD);
}

static void draw_epilogue(void)
{
    cublasLtEpilogue_t epilogue = value(
        GOOD(CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_RELU_BIAS,
             CUBLASLT_EPILOGUE_GELU_BIAS, CUBLASLT_EPILOGUE_RELU_AUX,
             CUBLASLT_EPILOGUE_GELU_AUX_BIAS, CUBLASLT_EPILOGUE_DRELU, CUBLASLT_EPILOGUE_DGELU),
        NEVER_BAD);
    cublasLtMatmulDesc_t operation = &drawn.operation;
    SET(MatmulDesc, operation, MATMUL_DESC_EPILOGUE, uint32_t, epilogue);
    /* Each lies in the half of an operand's place that real numbers leave free. */
    const size_t half = 3 * 64 * 72 * sizeof(double);
    if (epilogue & CUBLASLT_EPILOGUE_BIAS)
        SET(MatmulDesc, operation, MATMUL_DESC_BIAS_POINTER, char *,
            (char *)operand(A, UNCHECKED) + half);
    if (!(epilogue & (CUBLASLT_EPILOGUE_RELU_AUX ^ CUBLASLT_EPILOGUE_RELU)))
        return;
    SET(MatmulDesc, operation, MATMUL_DESC_EPILOGUE_AUX_POINTER, char *,
        (char *)operand(B, UNCHECKED) + half);
    SET(MatmulDesc, operation, MATMUL_DESC_EPILOGUE_AUX_LD, int64_t, value(GOOD(128), BAD(1)));
}

static cublasLtMatmulDesc_t product(void)
{
    struct types types = drawn.types = all_types[said((int64_t)below(COUNT_OF(all_types)))];
    int m = size(), n = size(), k = size();
    int on_a = between(CUBLAS_OP_N, CUBLAS_OP_C, NEVER_BAD),
        on_b = between(CUBLAS_OP_N, CUBLAS_OP_T, NEVER_BAD);
    drawn.batch = batch_count(NEVER_BAD);
    cublasLtMatmulDesc_t operation = &drawn.operation;
    MUST(cublasLtMatmulDescInit(operation, types.compute,
                                value(GOOD(types.scale), BAD(CUDA_R_16BF))));
    SET(MatmulDesc, operation, MATMUL_DESC_TRANSA, int32_t, on_a);
    SET(MatmulDesc, operation, MATMUL_DESC_TRANSB, int32_t, on_b);
    SET(MatmulDesc, operation, MATMUL_DESC_TRANSC, int32_t,
        value(GOOD(CUBLAS_OP_N), BAD(CUBLAS_OP_T)));
    draw_layout(A, types.input, m, k, on_a, order(), BAD(1, -64));
    draw_layout(B, types.input, k, n, on_b, order(), BAD(1, 0));
    cublasLtOrder_t of_result = order();
    draw_layout(C, types.output, m, n, false, of_result, BAD(1));
    draw_layout(D, types.output, m, n, false, of_result, BAD(1));
    if (of_result == CUBLASLT_ORDER_COL && one_in(2))
        draw_epilogue();
    return operation;
}

static const void *host_scalar(void)
{
    /* An ordinary number in every type. */
    return memset(scratch(sizeof(double)), 0x3c, sizeof(double));
}

/* It lies behind C, in its place's free half. */
static void *result_operand(void)
{
    char *place = operand(C, IF_NULL);
    return place ? place + 3 * 64 * 72 * sizeof(double) : NULL;
}

static cublasLtMatmulPreference_t preference(void)
{
    static cublasLtMatmulPreferenceOpaque_t room;
    MUST(cublasLtMatmulPreferenceInit(&room));
    SET(MatmulPreference, &room, MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, workspace_size());
    SET(MatmulPreference, &room, MATMUL_PREF_IMPL_MASK, uint64_t, value(GOOD(-1), BAD(0)));
    return &room;
}

#define LAYOUTS &drawn.layouts[A], &drawn.layouts[B], &drawn.layouts[C], &drawn.layouts[D]

/* Sometimes the best one, if the product has any. */
static const cublasLtMatmulAlgo_t *algorithm(bool may_be_null)
{
    static cublasLtMatmulHeuristicResult_t best;
    cublasLtMatmulPreferenceOpaque_t any;
    int count;
    MUST(cublasLtMatmulPreferenceInit(&any));
    bool is_wanted = !may_be_null || one_in(2);
    if (is_wanted && picked(BLAS)->kind &&
        !cublasLtMatmulAlgoGetHeuristic(picked(BLAS)->value, &drawn.operation, LAYOUTS, &any, 1,
                                        &best, &count)) {
        say("best");
        return &best.algo;
    }
    if (!may_be_null)
        drop_step();
    say("NULL");
    return NULL;
}

static void *aligned_workspace(void)
{
    char *place = workspace();
    if ((uintptr_t)place % 256)
        drop_step();
    return place;
}

static cublasLtMatrixTransformDesc_t transform(void)
{
    cudaDataType type = value(GOOD(CUDA_R_32F, CUDA_R_16F, CUDA_R_64F, CUDA_C_32F), NEVER_BAD);
    int m = size(), n = size(), on_a = between(CUBLAS_OP_N, CUBLAS_OP_C, NEVER_BAD);
    drawn.batch = batch_count(NEVER_BAD);
    MUST(cublasLtMatrixTransformDescInit(&drawn.transform, value(GOOD(type), BAD(CUDA_R_32I))));
    SET(MatrixTransformDesc, &drawn.transform, MATRIX_TRANSFORM_DESC_TRANSA, int32_t, on_a);
    for (int i = A; i <= C; i++)
        draw_layout(i, type, m, n, i == A && on_a, order(), NEVER_BAD);
    return &drawn.transform;
}

static cublasComputeType_t compute_type(void)
{
    drawn.types = all_types[said((int64_t)below(COUNT_OF(all_types)))];
    return drawn.types.compute;
}

/* A row for a call that the driver may refuse. */
#define ABSORBED(weight, function, ...)                        \
    ROW(__COUNTER__, weight, function, bool made_call = false; \
        MAKE((made_call = true, function), __VA_ARGS__); if (made_call) absorb_driver_error())

/* clang-format off */
#define OPERAND(place) operand(place, IF_NULL), &drawn.layouts[place]
#define INPUT(place) operand(place, UNCHECKED), &drawn.layouts[place]

ABSORBED(OFTEN, cublasLtMatmul, lt(), product(), host_scalar(), OPERAND(A), OPERAND(B),
         host_scalar(), OPERAND(C), result_operand(), &drawn.layouts[D], algorithm(true),
         aligned_workspace(), workspace_size(), sound_stream());
ABSORBED(USUAL, cublasLtMatrixTransform, lt(), transform(), host_scalar(), INPUT(A), host_scalar(),
         INPUT(B), OPERAND(C), sound_stream());
CALL(USUAL, cublasLtMatmulAlgoGetHeuristic, lt(), product(), LAYOUTS, preference(),
     value(GOOD(1), BAD(0, -1)), (cublasLtMatmulHeuristicResult_t *)scratch(sizeof(cublasLtMatmulHeuristicResult_t)),
     (int *)scratch(sizeof(int)));
CALL(RARE, cublasLtMatmulAlgoCheck, lt(), product(), LAYOUTS, algorithm(false),
     (cublasLtMatmulHeuristicResult_t *)scratch(sizeof(cublasLtMatmulHeuristicResult_t)));
CALL(RARE, cublasLtMatmulAlgoGetIds, lt(), compute_type(), drawn.types.scale, drawn.types.input,
     drawn.types.input, drawn.types.output, drawn.types.output,
     value(GOOD(1), BAD(0)), (int *)scratch(sizeof(int)), (int *)scratch(sizeof(int)));
CALL(RARE, cublasLtGetProperty, between(MAJOR_VERSION, PATCH_LEVEL, BAD(3, -1)), OUT(int));
/* clang-format on */
