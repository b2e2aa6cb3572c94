/* The statuses, sizes and launches of each of cuDNN's older routines. Their numbers are elsewhere.
 */
#include <cudnn.h>
#include <string.h>

#include "fixture.h"

#define assert_bad(call) assert_int_equal((call), CUDNN_STATUS_BAD_PARAM)

enum {
    ROOM = 64 << 10,
    WORKSPACE_SIZE = 16 << 20,
    OPERANDS = 14,
};

static cudnnHandle_t handle;
/* Images, what pooling and convolving make of them, and a value for each channel. */
static cudnnTensorDescriptor_t large, small, channels, statistics;
static cudnnFilterDescriptor_t filter;
static cudnnConvolutionDescriptor_t convolution;
static cudnnPoolingDescriptor_t pooling;
static cudnnActivationDescriptor_t activation;
static cudnnLRNDescriptor_t lrn;
static cudnnOpTensorDescriptor_t operation;
static cudnnReduceTensorDescriptor_t reduction;
static cudnnSpatialTransformerDescriptor_t transformer;
static char *memory;
static const void *one, *zero, *two, *three;

#define AT(number) (memory + (size_t)(number)*ROOM)
#define LARGE(number) large, AT(number)
#define SMALL(number) small, AT(number)
#define WORKSPACE AT(OPERANDS), WORKSPACE_SIZE

static void describe(cudnnDataType_t type, cudnnTensorFormat_t format)
{
    static const float floats[] = {0, 1, 2, 3};
    static const double doubles[] = {0, 1, 2, 3};
    const void **scalars[] = {&zero, &one, &two, &three};
    cudnnDataType_t wide = type == CUDNN_DATA_DOUBLE ? type : CUDNN_DATA_FLOAT;
    for (int i = 0; i < 4; i++)
        *scalars[i] = type == CUDNN_DATA_DOUBLE ? (const void *)&doubles[i] : &floats[i];
    assert_ok(cudnnSetTensor4dDescriptor(large, format, type, 2, 8, 12, 10));
    assert_ok(cudnnSetTensor4dDescriptor(small, format, type, 2, 8, 6, 5));
    assert_ok(cudnnSetTensor4dDescriptor(channels, format, type, 1, 8, 1, 1));
    assert_ok(cudnnDeriveBNTensorDescriptor(statistics, large, CUDNN_BATCHNORM_SPATIAL));
    assert_ok(cudnnSetFilter4dDescriptor(filter, type, format, 8, 8, 3, 3));
    assert_ok(cudnnSetConvolution2dDescriptor(convolution, 1, 1, 2, 2, 1, 1, 1, wide));
    assert_ok(cudnnSetPooling2dDescriptor(pooling, CUDNN_POOLING_MAX, 0, 2, 2, 0, 0, 2, 2));
    assert_ok(cudnnSetActivationDescriptor(activation, CUDNN_ACTIVATION_RELU, 0, 0));
    assert_ok(cudnnSetOpTensorDescriptor(operation, CUDNN_OP_TENSOR_MUL, wide, 0));
    assert_ok(cudnnSetReduceTensorDescriptor(reduction, CUDNN_REDUCE_TENSOR_MAX, wide, 0, 1, 0));
    assert_ok(cudnnSetSpatialTransformerNdDescriptor(transformer, 0, type, 4, (int[]){2, 8, 6, 5}));
}

static int begin(void **state)
{
    set_up(state);
    assert_ok(cudnnCreate(&handle));
    assert_ok(cudnnSetStream(handle, stream));
    cudnnTensorDescriptor_t *tensors[] = {&large, &small, &channels, &statistics};
    for (int i = 0; i < 4; i++)
        assert_ok(cudnnCreateTensorDescriptor(tensors[i]));
    assert_ok(cudnnCreateFilterDescriptor(&filter));
    assert_ok(cudnnCreateConvolutionDescriptor(&convolution));
    assert_ok(cudnnCreatePoolingDescriptor(&pooling));
    assert_ok(cudnnCreateActivationDescriptor(&activation));
    assert_ok(cudnnCreateLRNDescriptor(&lrn));
    assert_ok(cudnnCreateOpTensorDescriptor(&operation));
    assert_ok(cudnnCreateReduceTensorDescriptor(&reduction));
    assert_ok(cudnnCreateSpatialTransformerDescriptor(&transformer));
    memory = device_alloc(OPERANDS * ROOM + WORKSPACE_SIZE);
    assert_ok(cudaMemsetAsync(memory, 0, (size_t)OPERANDS * ROOM, stream));
    return 0;
}

static int end(void **state)
{
    assert_ok(cudnnDestroy(handle));
    device_free(memory);
    return tear_down(state);
}

/* A device need not have every routine for every type, but must say so in the same way. */
#define TRY(function, ...) note(#function, cudnn##function(handle, __VA_ARGS__))

static bool note(const char *function, cudnnStatus_t status)
{
    observe_as(function, status);
    if (status && CUDNN_STATUS_CATEGORY(status) != CUDNN_STATUS_NOT_SUPPORTED)
        fail_msg("cudnn%s gave %d", function, status);
    return !status;
}

#define SIZE(function, ...) (TRY(function, __VA_ARGS__, &size) ? observe(size) : (void)0)

static void run_pointwise(void)
{
    size_t size;
    TRY(SetTensor, LARGE(0), two);
    TRY(ScaleTensor, LARGE(0), three);
    TRY(AddTensor, two, channels, AT(0), three, LARGE(1));
    TRY(TransformTensor, one, LARGE(0), zero, LARGE(1));
    TRY(OpTensor, operation, one, LARGE(0), two, channels, AT(1), three, LARGE(2));
    SIZE(GetReductionIndicesSize, reduction, large, channels);
    SIZE(GetReductionWorkspaceSize, reduction, large, channels);
    TRY(ReduceTensor, reduction, AT(0), ROOM, WORKSPACE, two, LARGE(1), zero, channels, AT(2));
    TRY(SoftmaxForward, CUDNN_SOFTMAX_LOG, 1, two, LARGE(0), three, LARGE(1));
    TRY(SoftmaxBackward, CUDNN_SOFTMAX_ACCURATE, 0, two, LARGE(0), LARGE(1), three, LARGE(2));
    TRY(ActivationForward, activation, two, LARGE(0), three, LARGE(1));
    TRY(ActivationBackward, activation, two, LARGE(0), LARGE(1), LARGE(2), three, LARGE(3));
}

static void run_windows(void)
{
    TRY(PoolingForward, pooling, two, LARGE(0), three, SMALL(1));
    TRY(PoolingBackward, pooling, two, SMALL(0), SMALL(1), LARGE(2), three, LARGE(3));
    TRY(LRNCrossChannelForward, lrn, 0, two, LARGE(0), three, LARGE(1));
    TRY(LRNCrossChannelBackward, lrn, 0, two, LARGE(0), LARGE(1), LARGE(2), three, LARGE(3));
    TRY(SpatialTfGridGeneratorForward, transformer, AT(0), AT(1));
    TRY(SpatialTfGridGeneratorBackward, transformer, AT(0), AT(1));
    TRY(SpatialTfSamplerForward, transformer, two, LARGE(0), AT(1), three, SMALL(2));
    TRY(SpatialTfSamplerBackward, transformer, one, LARGE(0), zero, LARGE(1), two, SMALL(2), AT(3),
        three, AT(4));
}

static void run_batch_norm(cudnnBatchNormMode_t mode, cudnnBatchNormOps_t then)
{
    size_t size;
    TRY(BatchNormalizationForwardInference, mode, two, three, LARGE(0), LARGE(1), statistics, AT(2),
        AT(3), AT(4), AT(5), 1e-3);
    TRY(BatchNormalizationForwardTraining, mode, two, three, LARGE(0), LARGE(1), statistics, AT(2),
        AT(3), 0.25, AT(4), AT(5), 1e-3, AT(6), AT(7));
    TRY(BatchNormalizationBackward, mode, one, zero, two, three, LARGE(0), LARGE(1), LARGE(2),
        statistics, AT(3), AT(4), AT(5), 1e-3, AT(6), AT(7));
    SIZE(GetBatchNormalizationTrainingExReserveSpaceSize, mode, then, activation, large);
    SIZE(GetBatchNormalizationForwardTrainingExWorkspaceSize, mode, then, large, large, large,
         statistics, activation);
    SIZE(GetBatchNormalizationBackwardExWorkspaceSize, mode, then, large, large, large, large,
         large, statistics, activation);
    TRY(BatchNormalizationForwardTrainingEx, mode, then, one, zero, LARGE(0), LARGE(1), LARGE(2),
        statistics, AT(3), AT(4), 0.25, AT(5), AT(6), 1e-3, AT(7), AT(8), activation, WORKSPACE,
        AT(9), ROOM);
    TRY(BatchNormalizationBackwardEx, mode, then, one, zero, one, zero, LARGE(0), LARGE(1),
        LARGE(2), LARGE(3), LARGE(4), statistics, AT(5), AT(6), AT(7), AT(8), 1e-3, AT(9), AT(10),
        activation, WORKSPACE, AT(11), ROOM);
}

static void run_convolutions(void)
{
    size_t size;
    SIZE(GetConvolutionForwardWorkspaceSize, large, filter, convolution, small, 1);
    SIZE(GetConvolutionBackwardDataWorkspaceSize, filter, small, convolution, large, 1);
    SIZE(GetConvolutionBackwardFilterWorkspaceSize, large, small, convolution, filter, 1);
    TRY(ConvolutionForward, two, LARGE(0), filter, AT(1), convolution, 1, WORKSPACE, three,
        SMALL(2));
    TRY(ConvolutionBackwardData, two, filter, AT(0), SMALL(1), convolution, 1, WORKSPACE, three,
        LARGE(2));
    TRY(ConvolutionBackwardFilter, two, LARGE(0), SMALL(1), convolution, 1, WORKSPACE, three,
        filter, AT(2));
    TRY(ConvolutionBackwardBias, two, SMALL(0), three, channels, AT(1));
    TRY(ConvolutionBiasActivationForward, two, LARGE(0), filter, AT(1), convolution, 1, WORKSPACE,
        three, SMALL(2), channels, AT(3), activation, SMALL(4));
}

static void run_all(void)
{
    run_pointwise();
    run_windows();
    run_batch_norm(CUDNN_BATCHNORM_SPATIAL, CUDNN_BATCHNORM_OPS_BN);
    run_convolutions();
}

static void each_routine_takes_each_type(void **state)
{
    (void)state;
    describe(CUDNN_DATA_DOUBLE, CUDNN_TENSOR_NCHW);
    run_all();
    describe(CUDNN_DATA_HALF, CUDNN_TENSOR_NHWC);
    run_all();
    run_batch_norm(CUDNN_BATCHNORM_SPATIAL_PERSISTENT, CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION);
    assert_ok(cudaStreamSynchronize(stream));
}

static void each_routine_can_be_captured(void **state)
{
    (void)state;
    describe(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW);
    run_all();
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    run_all();
    run_graph(finish_capture(stream));
}

static cudnnStatus_t normalise(cudnnTensorDescriptor_t y_shape, void *y, double epsilon)
{
    return cudnnBatchNormalizationForwardInference(handle, CUDNN_BATCHNORM_SPATIAL, one, zero,
                                                   LARGE(0), y_shape, y, statistics, AT(2), AT(3),
                                                   AT(4), AT(5), epsilon);
}

static void a_call_like_a_good_one_is_still_refused_by_itself(void **state)
{
    (void)state;
    describe(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW);
    for (int round = 0; round < 2; round++) {
        assert_ok(normalise(LARGE(1), 1e-3));
        assert_bad(normalise(SMALL(1), 1e-3));
        assert_bad(normalise(LARGE(1), -1));
        assert_bad(normalise(large, NULL, 1e-3));
    }
    assert_int_equal(cudnnConvolutionForward(handle, one, LARGE(0), filter, AT(1), convolution,
                                             CUDNN_CONVOLUTION_FWD_ALGO_COUNT, WORKSPACE, zero,
                                             SMALL(2)),
                     CUDNN_STATUS_NOT_SUPPORTED);
    assert_ok(cudaStreamSynchronize(stream));
}

static void the_library_says_why_it_refused(void **state)
{
    (void)state;
    char text[200];
    describe(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW);
    cudnnGetLastErrorString(text, sizeof text);
    assert_bad(normalise(LARGE(1), -1));
    cudnnGetLastErrorString(text, sizeof text);
    observe(strlen(text));
}

/* Which is the fastest may differ from run to run, so only the set is compared. */
#define CHOOSE(Direction, Results, call, ...)                                                     \
    do {                                                                                          \
        cudnnConvolution##Results##AlgoPerf_t results[32];                                        \
        int most, count, usable = 0;                                                              \
        if (!TRY(GetConvolution##Direction##AlgorithmMaxCount, &most) || !TRY(call, __VA_ARGS__)) \
            break;                                                                                \
        assert_in_range(count, 1, most);                                                          \
        assert_ok(results[0].status);                                                             \
        for (int i = 0; i < count; i++)                                                           \
            usable |= !results[i].status << results[i].algo;                                      \
        observe(usable);                                                                          \
    } while (0)
#define RESULTS 32, &count, results

static void algorithms_are_ranked_and_timed(void **state)
{
    (void)state;
    describe(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW);
    CHOOSE(Forward, Fwd, GetConvolutionForwardAlgorithm_v7, large, filter, convolution, small,
           RESULTS);
    CHOOSE(BackwardData, BwdData, GetConvolutionBackwardDataAlgorithm_v7, filter, small,
           convolution, large, RESULTS);
    CHOOSE(BackwardFilter, BwdFilter, GetConvolutionBackwardFilterAlgorithm_v7, large, small,
           convolution, filter, RESULTS);
    CHOOSE(Forward, Fwd, FindConvolutionForwardAlgorithm, large, filter, convolution, small,
           RESULTS);
    CHOOSE(Forward, Fwd, FindConvolutionForwardAlgorithmEx, LARGE(0), filter, AT(1), convolution,
           SMALL(2), RESULTS, WORKSPACE);
    CHOOSE(BackwardData, BwdData, FindConvolutionBackwardDataAlgorithmEx, filter, AT(0), SMALL(1),
           convolution, LARGE(2), RESULTS, WORKSPACE);
    CHOOSE(BackwardFilter, BwdFilter, FindConvolutionBackwardFilterAlgorithmEx, LARGE(0), SMALL(1),
           convolution, filter, AT(2), RESULTS, WORKSPACE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_routine_takes_each_type),
        cmocka_unit_test(each_routine_can_be_captured),
        cmocka_unit_test(a_call_like_a_good_one_is_still_refused_by_itself),
        cmocka_unit_test(the_library_says_why_it_refused),
        cmocka_unit_test(algorithms_are_ranked_and_timed),
    };
    return cmocka_run_group_tests(tests, begin, end);
}
