/* The descriptors of cuDNN's older calls, and what the library says of itself. */
#include <cudnn.h>
#include <string.h>

#include "fixture.h"

#define assert_bad(call) assert_int_equal((call), CUDNN_STATUS_BAD_PARAM)
#define assert_unsupported(call) assert_int_equal((call), CUDNN_STATUS_NOT_SUPPORTED)
#define INTS(...) ((int[]){__VA_ARGS__})
#define assert_ints(actual, ...) \
    assert_memory_equal(actual, INTS(__VA_ARGS__), sizeof INTS(__VA_ARGS__))
#define FLOAT CUDNN_DATA_FLOAT

static cudnnTensorDescriptor_t tensor;
static cudnnDataType_t type;
static cudnnNanPropagation_t nans;
static int rank, got[3][CUDNN_DIM_MAX];

static int make_tensor(void **state)
{
    (void)state;
    return cudnnCreateTensorDescriptor(&tensor) ||
           cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NHWC, CUDNN_DATA_HALF, 2, 4, 8, 6);
}

static int destroy_tensor(void **state)
{
    (void)state;
    return cudnnDestroyTensorDescriptor(tensor);
}

static void the_library_describes_itself(void **state)
{
    (void)state;
    int parts[3];
    for (int i = MAJOR_VERSION; i <= PATCH_LEVEL; i++)
        assert_ok(cudnnGetProperty(i, &parts[i]));
    assert_int_equal(parts[MAJOR_VERSION], 9);
    assert_int_equal(cudnnGetVersion(), parts[0] * 10000 + parts[1] * 100 + parts[2]);
    assert_bad(cudnnGetProperty(PATCH_LEVEL + 1, parts));
    observe(cudnnGetVersion());
    observe(cudnnGetCudartVersion());
    observe(cudnnGetMaxDeviceVersion());
    assert_string_equal(cudnnGetErrorString(CUDNN_STATUS_BAD_PARAM), "CUDNN_STATUS_BAD_PARAM");
    assert_ok(cudnnDestroy(NULL));
}

static void a_refusal_is_explained_once(void **state)
{
    (void)state;
    char text[200];
    assert_bad(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, FLOAT, 2, 0, 4, 5));
    cudnnGetLastErrorString(text, sizeof text);
    assert_true(strlen(text) > 0);
    cudnnGetLastErrorString(text, sizeof text);
    assert_string_equal(text, "");
}

static void a_tensor_keeps_its_shape(void **state)
{
    (void)state;
    size_t size;
    assert_ok(cudnnGetTensorNdDescriptor(tensor, CUDNN_DIM_MAX, &type, &rank, got[0], got[1]));
    assert_ints(INTS(type, rank), CUDNN_DATA_HALF, 4);
    assert_ints(got[0], 2, 4, 8, 6);
    assert_ints(got[1], 192, 1, 24, 4);

    assert_ok(cudnnSetTensor4dDescriptorEx(tensor, FLOAT, 5, 3, 2, 1, 60, 2, 1, 1));
    int *at = got[0];
    assert_ok(cudnnGetTensor4dDescriptor(tensor, &type, at, at + 1, at + 2, at + 3, at + 4, at + 5,
                                         at + 6, at + 7));
    assert_ints(at, 5, 3, 2, 1, 60, 2, 1, 1);
    assert_ok(cudnnGetTensorSizeInBytes(tensor, &size));
    assert_int_equal(size, (4 * 60 + 6) * sizeof(float));
}

static void a_tensor_refuses_what_cannot_be(void **state)
{
    (void)state;
    const int *ones = INTS(1, 1, 1, 1, 1, 1, 1, 1, 1);
    assert_bad(cudnnSetTensorNdDescriptor(NULL, FLOAT, 4, ones, ones));
    assert_bad(cudnnSetTensorNdDescriptor(tensor, FLOAT, 1, ones, ones));
    assert_unsupported(cudnnSetTensorNdDescriptor(tensor, FLOAT, 9, ones, ones));
    assert_bad(cudnnSetTensorNdDescriptor(tensor, CUDNN_DATA_INT64, 4, ones, ones));
    assert_bad(cudnnSetTensorNdDescriptor(tensor, FLOAT, 2, INTS(5, -1), ones));
    assert_bad(cudnnSetTensorNdDescriptor(tensor, FLOAT, 2, INTS(5, 1), INTS(0, 1)));
    assert_ok(cudnnSetTensorNdDescriptor(tensor, FLOAT, 2, INTS(5, 1), INTS(1, 0)));
    assert_unsupported(
        cudnnSetTensorNdDescriptor(tensor, FLOAT, 3, INTS(2, 1 << 30, 1), INTS(1 << 30, 1, 1)));
    assert_bad(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW_VECT_C, FLOAT, 2, 4, 4, 4));
    assert_bad(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, FLOAT, 2, 65536, 65536, 5));
    assert_ok(cudnnDestroyTensorDescriptor(NULL));
}

static void batch_normalisation_derives_its_parameters(void **state)
{
    (void)state;
    cudnnTensorDescriptor_t derived;
    assert_ok(cudnnCreateTensorDescriptor(&derived));
    assert_ok(cudnnDeriveBNTensorDescriptor(derived, tensor, CUDNN_BATCHNORM_SPATIAL));
    assert_ok(cudnnGetTensorNdDescriptor(derived, 4, &type, &rank, got[0], got[1]));
    assert_int_equal(type, FLOAT);
    assert_ints(got[0], 1, 4, 1, 1);
    assert_ok(cudnnDeriveBNTensorDescriptor(derived, tensor, CUDNN_BATCHNORM_PER_ACTIVATION));
    assert_ok(cudnnGetTensorNdDescriptor(derived, 4, &type, &rank, got[0], got[1]));
    assert_ints(got[0], 1, 4, 8, 6);
    assert_ints(got[1], 192, 48, 6, 1);
    assert_bad(cudnnDeriveBNTensorDescriptor(derived, tensor, 3));
    assert_ok(cudnnDestroyTensorDescriptor(derived));
}

static void a_convolution_knows_its_output(void **state)
{
    (void)state;
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;
    cudnnConvolutionMode_t mode;
    cudnnTensorFormat_t format;
    cudnnMathType_t math;
    int *at = got[0];
    size_t size;
    assert_ok(cudnnCreateFilterDescriptor(&filter));
    assert_ok(cudnnSetFilter4dDescriptor(filter, FLOAT, CUDNN_TENSOR_NHWC, 6, 2, 3, 2));
    assert_ok(cudnnGetFilter4dDescriptor(filter, &type, &format, at, at + 1, at + 2, at + 3));
    assert_ints(INTS(format, at[0], at[1], at[2], at[3]), CUDNN_TENSOR_NHWC, 6, 2, 3, 2);
    assert_ok(cudnnGetFilterSizeInBytes(filter, &size));
    assert_int_equal(size, 72 * sizeof(float));

    assert_ok(cudnnCreateConvolutionDescriptor(&convolution));
    assert_ok(cudnnSetConvolutionMathType(convolution, CUDNN_FMA_MATH));
    assert_ok(cudnnSetConvolution2dDescriptor(convolution, 1, 0, 2, 1, 1, 3, 1, FLOAT));
    assert_ok(cudnnGetConvolutionMathType(convolution, &math));
    assert_int_equal(math, CUDNN_FMA_MATH);
    assert_ok(cudnnGetConvolution2dDescriptor(convolution, at, at + 1, at + 2, at + 3, at + 4,
                                              at + 5, &mode, &type));
    assert_ints(at, 1, 0, 2, 1, 1, 3);
    assert_bad(cudnnGetConvolutionNdForwardOutputDim(convolution, tensor, filter, 4, at));
    assert_ok(cudnnSetConvolutionGroupCount(convolution, 2));
    assert_ok(cudnnGetConvolution2dForwardOutputDim(convolution, tensor, filter, at, at + 1, at + 2,
                                                    at + 3));
    assert_ints(at, 2, 6, 4, 3);
    assert_ok(cudnnSetFilter4dDescriptor(filter, FLOAT, CUDNN_TENSOR_NHWC, 6, 2, 3, 3));
    assert_bad(cudnnGetConvolutionNdForwardOutputDim(convolution, tensor, filter, 4, at));

    assert_bad(cudnnSetFilterNdDescriptor(filter, FLOAT, CUDNN_TENSOR_NCHW, 2, at));
    assert_bad(cudnnSetConvolutionGroupCount(convolution, 0));
    assert_bad(cudnnSetConvolution2dDescriptor(convolution, -1, 0, 1, 1, 1, 1, 1, FLOAT));
    assert_bad(cudnnSetConvolution2dDescriptor(convolution, 0, 0, 0, 1, 1, 1, 1, FLOAT));
    assert_unsupported(cudnnSetConvolutionNdDescriptor(convolution, 7, at, at, at, 1, FLOAT));
    assert_ok(cudnnDestroyConvolutionDescriptor(convolution));
    assert_ok(cudnnDestroyFilterDescriptor(filter));
}

static void a_pooling_knows_its_output(void **state)
{
    (void)state;
    cudnnPoolingDescriptor_t pooling;
    cudnnPoolingMode_t mode;
    int *at = got[0];
    assert_ok(cudnnCreatePoolingDescriptor(&pooling));
    assert_ok(cudnnSetPooling2dDescriptor(pooling, 2, CUDNN_PROPAGATE_NAN, 3, 2, 1, 0, 2, 4));
    assert_ok(cudnnGetPooling2dDescriptor(pooling, &mode, &nans, at, at + 1, at + 2, at + 3, at + 4,
                                          at + 5));
    assert_ints(INTS(mode, nans), 2, CUDNN_PROPAGATE_NAN);
    assert_ints(at, 3, 2, 1, 0, 2, 4);
    assert_ok(cudnnGetPooling2dForwardOutputDim(pooling, tensor, at, at + 1, at + 2, at + 3));
    assert_ints(at, 2, 4, 4, 2);
    assert_bad(cudnnGetPoolingNdForwardOutputDim(pooling, tensor, 5, at));
    assert_bad(cudnnSetPooling2dDescriptor(pooling, 4, 0, 2, 2, 0, 0, 1, 1));
    assert_bad(cudnnSetPooling2dDescriptor(pooling, 0, 0, 2, 2, 0, 0, 0, 1));
    assert_ok(cudnnDestroyPoolingDescriptor(pooling));
}

static void activations_keep_their_values(void **state)
{
    (void)state;
    cudnnActivationDescriptor_t activation;
    cudnnActivationMode_t mode;
    double reals[3];
    assert_ok(cudnnCreateActivationDescriptor(&activation));
    assert_ok(cudnnSetActivationDescriptorSwishBeta(activation, 3));
    assert_ok(cudnnSetActivationDescriptor(activation, CUDNN_ACTIVATION_ELU, 1, 6));
    assert_ok(cudnnGetActivationDescriptor(activation, &mode, &nans, &reals[0]));
    assert_ok(cudnnGetActivationDescriptorSwishBeta(activation, &reals[1]));
    assert_ints(INTS(mode, nans, reals[0], reals[1]), CUDNN_ACTIVATION_ELU, 1, 6, 3);
    assert_bad(cudnnSetActivationDescriptor(activation, CUDNN_ACTIVATION_SWISH + 1, 0, 0));
    assert_ok(cudnnDestroyActivationDescriptor(activation));

    cudnnLRNDescriptor_t lrn;
    unsigned width;
    assert_ok(cudnnCreateLRNDescriptor(&lrn));
    assert_ok(cudnnGetLRNDescriptor(lrn, &width, NULL, &reals[1], &reals[2]));
    assert_true(width == 5 && reals[1] == 0.75 && reals[2] == 2);
    assert_ok(cudnnSetLRNDescriptor(lrn, 16, 2, 3, 4));
    assert_ok(cudnnGetLRNDescriptor(lrn, &width, &reals[0], &reals[1], &reals[2]));
    assert_ints(INTS(width, reals[0], reals[1], reals[2]), 16, 2, 3, 4);
    assert_bad(cudnnSetLRNDescriptor(lrn, 17, 2, 3, 4));
    assert_bad(cudnnSetLRNDescriptor(lrn, 5, 2, 3, 0));
    assert_ok(cudnnDestroyLRNDescriptor(lrn));
}

static void operations_keep_their_values(void **state)
{
    (void)state;
    cudnnOpTensorDescriptor_t operation;
    cudnnOpTensorOp_t of_two;
    assert_ok(cudnnCreateOpTensorDescriptor(&operation));
    assert_ok(cudnnSetOpTensorDescriptor(operation, CUDNN_OP_TENSOR_MAX, CUDNN_DATA_HALF, 1));
    assert_ok(cudnnGetOpTensorDescriptor(operation, &of_two, &type, &nans));
    assert_ints(INTS(of_two, type, nans), CUDNN_OP_TENSOR_MAX, CUDNN_DATA_HALF, 1);
    assert_bad(cudnnSetOpTensorDescriptor(operation, CUDNN_OP_TENSOR_MAX, CUDNN_DATA_INT32, 1));
    assert_ok(cudnnDestroyOpTensorDescriptor(operation));

    cudnnReduceTensorDescriptor_t reduction;
    cudnnReduceTensorOp_t of_all;
    cudnnReduceTensorIndices_t indices;
    cudnnIndicesType_t index_type;
    assert_ok(cudnnCreateReduceTensorDescriptor(&reduction));
    assert_ok(cudnnSetReduceTensorDescriptor(reduction, 4, CUDNN_DATA_HALF, 0, 1, 3));
    assert_ok(
        cudnnGetReduceTensorDescriptor(reduction, &of_all, &type, &nans, &indices, &index_type));
    assert_ints(INTS(of_all, type, nans, indices, index_type), 4, CUDNN_DATA_HALF, 0, 1, 3);
    assert_bad(cudnnSetReduceTensorDescriptor(reduction, 9, FLOAT, 0, 0, 0));
    assert_ok(cudnnDestroyReduceTensorDescriptor(reduction));
}

#define TENSOR_TEST(test) cmocka_unit_test_setup_teardown(test, make_tensor, destroy_tensor)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TENSOR_TEST(the_library_describes_itself),
        TENSOR_TEST(a_refusal_is_explained_once),
        TENSOR_TEST(a_tensor_keeps_its_shape),
        TENSOR_TEST(a_tensor_refuses_what_cannot_be),
        TENSOR_TEST(batch_normalisation_derives_its_parameters),
        TENSOR_TEST(a_convolution_knows_its_output),
        TENSOR_TEST(a_pooling_knows_its_output),
        TENSOR_TEST(activations_keep_their_values),
        TENSOR_TEST(operations_keep_their_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
