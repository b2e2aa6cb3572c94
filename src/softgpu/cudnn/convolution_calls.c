/* The older calls for convolution. Every algorithm is the same one here, and needs no workspace. */
#include <string.h>

#include "softgpu/cudnn/elementwise.h"
#include "softgpu/cudnn/steps.h"

struct cudnnConvolutionStruct {
    struct convolution convolution;
    int groups;
    cudnnMathType_t math;
};

PLAIN_DESCRIPTOR(Convolution)

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t descriptor, int axes,
                                              const int padding[], const int strides[],
                                              const int dilations[], cudnnConvolutionMode_t mode,
                                              cudnnDataType_t compute)
{
    if (!descriptor || !dilations || mode > CUDNN_CROSS_CORRELATION || !dnn_element(compute))
        return CUDNN_STATUS_BAD_PARAM;
    descriptor->convolution.mode = mode;
    return sliding_describe(&descriptor->convolution.sliding, axes, NULL, padding, strides,
                            dilations);
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t descriptor, int groups)
{
    if (!descriptor || groups < 1)
        return CUDNN_STATUS_BAD_PARAM;
    descriptor->groups = groups;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t descriptor,
                                          cudnnMathType_t math)
{
    if (!descriptor || math > CUDNN_FMA_MATH)
        return CUDNN_STATUS_BAD_PARAM;
    descriptor->math = math;
    return CUDNN_STATUS_SUCCESS;
}

/* What every call names, in whichever order. */
struct problem {
    cudnnConvolutionDescriptor_t descriptor;
    cudnnTensorDescriptor_t x;
    cudnnFilterDescriptor_t w;
    cudnnTensorDescriptor_t y;
    enum convolution_operand result;
    unsigned algorithm;
};

static const unsigned algorithm_counts[] = {
    [CONVOLUTION_X] = CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
    [CONVOLUTION_W] = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT,
    [CONVOLUTION_Y] = CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
};

/* Makes the first step, whose operands are all read, and at no address yet. */
static cudnnStatus_t pose(struct problem problem, struct steps *steps)
{
    if (!problem.descriptor || problem.algorithm >= algorithm_counts[problem.result])
        return CUDNN_STATUS_BAD_PARAM;
    *steps =
        (struct steps){.work.operands = {[CONVOLUTION_X] = work_input(TENSOR_OF(problem.x), NULL),
                                         [CONVOLUTION_W] = work_input(TENSOR_OF(problem.w), NULL),
                                         [CONVOLUTION_Y] = work_input(TENSOR_OF(problem.y), NULL)}};
    cudnnStatus_t status =
        steps_add(steps, (struct step){STEP_CONVOLUTION,
                                       {CONVOLUTION_X, CONVOLUTION_W, CONVOLUTION_Y},
                                       (int)problem.result,
                                       {1, 0},
                                       .convolution = problem.descriptor->convolution});
    if (status)
        return status;
    /* Unless it is told of any, it takes the groups from the tensors. */
    int groups = problem.descriptor->groups;
    if (groups > 1 && groups != steps->steps[0].convolution.groups)
        return CUDNN_STATUS_BAD_PARAM;
    cudnnDataType_t type = problem.w->tensor.type;
    return problem.x->tensor.type == type && problem.y->tensor.type == type
               ? CUDNN_STATUS_SUCCESS
               : CUDNN_STATUS_NOT_SUPPORTED;
}

static cudnnStatus_t convolve(cudnnHandle_t handle, struct problem problem, const void *alpha,
                              const void *beta, const void *x, const void *w, const void *y)
{
    struct steps steps;
    cudnnStatus_t status = pose(problem, &steps);
    if (status)
        return status;
    struct work_operand *operands = steps.work.operands, *result = &operands[problem.result];
    operands[CONVOLUTION_X].address = (uintptr_t)x;
    operands[CONVOLUTION_W].address = (uintptr_t)w;
    operands[CONVOLUTION_Y].address = (uintptr_t)y;
    *result = work_scaled(result->tensor, (void *)result->address, alpha, beta);
    return steps_submit(handle, &steps);
}

static cudnnStatus_t need_no_workspace(struct problem problem, size_t *size)
{
    struct steps steps;
    if (!size)
        return CUDNN_STATUS_BAD_PARAM;
    *size = 0;
    return pose(problem, &steps);
}

/* The three kinds of result have one layout. With nothing to choose from, nothing is timed. */
static cudnnStatus_t suggest(struct problem problem, int room, int *count, void *results)
{
    cudnnConvolutionFwdAlgoPerf_t only = {.algo = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                          .time = -1,
                                          .determinism = CUDNN_DETERMINISTIC};
    if (room < 1 || !count || !results)
        return CUDNN_STATUS_BAD_PARAM;
    cudnnStatus_t status = need_no_workspace(problem, &only.memory);
    if (status)
        return status;
    only.mathType = problem.descriptor->math;
    memcpy(results, &only, sizeof only);
    *count = 1;
    return CUDNN_STATUS_SUCCESS;
}

/* The rest have parameters for a workspace, or for a trial among algorithms. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* clang-format off */
#define X cudnnTensorDescriptor_t x_shape
#define W cudnnFilterDescriptor_t w_shape
#define Y cudnnTensorDescriptor_t y_shape
#define SETTINGS cudnnConvolutionDescriptor_t settings
#define WORKSPACE void *workspace, size_t workspace_size
#define PROBLEM(result, algorithm) \
    ((struct problem){settings, x_shape, w_shape, y_shape, result, algorithm})

/* NOLINTBEGIN(bugprone-macro-parentheses): parameters */
/* Each direction takes its two inputs, and later its result. */
#define DIRECTION(Name, Short, result, A, a, B, b, C, c) \
    cudnnStatus_t cudnnConvolution##Name(cudnnHandle_t handle, const void *alpha, A, const void *a, \
        B, const void *b, SETTINGS, cudnnConvolution##Short##Algo_t algorithm, WORKSPACE, \
        const void *beta, C, void *c) \
    { \
        return convolve(handle, PROBLEM(result, algorithm), alpha, beta, x, w, y); \
    } \
    cudnnStatus_t cudnnGetConvolution##Name##WorkspaceSize(cudnnHandle_t handle, A, B, SETTINGS, C, \
        cudnnConvolution##Short##Algo_t algorithm, size_t *size) \
    { \
        return need_no_workspace(PROBLEM(result, algorithm), size); \
    } \
    cudnnStatus_t cudnnGetConvolution##Name##AlgorithmMaxCount(cudnnHandle_t handle, int *count) \
    { \
        if (count) \
            *count = (int)algorithm_counts[result]; \
        return count ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM; \
    } \
    cudnnStatus_t cudnnGetConvolution##Name##Algorithm_v7(cudnnHandle_t handle, A, B, SETTINGS, C, \
        int room, int *count, cudnnConvolution##Short##AlgoPerf_t *results) \
    { \
        return suggest(PROBLEM(result, 0), room, count, results); \
    } \
    cudnnStatus_t cudnnFindConvolution##Name##AlgorithmEx(cudnnHandle_t handle, A, const void *a, \
        B, const void *b, SETTINGS, C, void *c, int room, int *count, \
        cudnnConvolution##Short##AlgoPerf_t *results, WORKSPACE) \
    { \
        return suggest(PROBLEM(result, 0), room, count, results); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DIRECTION(Forward, Fwd, CONVOLUTION_Y, X, x, W, w, Y, y)
DIRECTION(BackwardData, BwdData, CONVOLUTION_X, W, w, Y, y, X, x)
DIRECTION(BackwardFilter, BwdFilter, CONVOLUTION_W, X, x, Y, y, W, w)
/* clang-format on */

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void *alpha, X, const void *x, W, const void *w, SETTINGS,
    cudnnConvolutionFwdAlgo_t algorithm, WORKSPACE, const void *z_scale,
    cudnnTensorDescriptor_t z_shape, const void *z, cudnnTensorDescriptor_t bias_shape,
    const void *bias, cudnnActivationDescriptor_t activation, Y, void *y)
{
    enum {
        SUM = CONVOLUTION_Y,
        Z,
        BIAS
    };
    if (!alpha || !z_scale || !activation)
        return CUDNN_STATUS_BAD_PARAM;
    struct steps steps;
    cudnnStatus_t status = pose(PROBLEM(CONVOLUTION_Y, algorithm), &steps);
    if (status)
        return status;
    const struct tensor *result = &y_shape->tensor;
    struct work_operand *operands = steps.work.operands;
    operands[CONVOLUTION_X].address = (uintptr_t)x;
    operands[CONVOLUTION_W].address = (uintptr_t)w;
    operands[SUM] = work_output(*result, y, 1, 0);
    operands[Z] = work_input(TENSOR_OF(z_shape), z);
    operands[BIAS] = work_input(TENSOR_OF(bias_shape), bias);
    struct pointwise add = pointwise_of(CUDNN_POINTWISE_ADD);
    const struct step rest[] = {
        step_pointwise(add, SUM, work_scalar(result, alpha), Z, work_scalar(result, z_scale), SUM),
        step_pointwise(add, SUM, 1, BIAS, 1, SUM),
        step_pointwise(activation_function(activation), SUM, 1, SUM, 1, SUM),
    };
    for (size_t i = 0; i < COUNT_OF(rest) && !status; i++)
        status = steps_add(&steps, rest[i]);
    return status ? status : steps_submit(handle, &steps);
}
