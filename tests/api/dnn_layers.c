/* cuDNN's other layers against formulas, and their gradients against those formulas' differences.
 */
#include <math.h>

#include "dnn_array.h"

#define TOLERANCE 1e-3
#define EPSILON 1e-3
#define IMAGES SIZES(2, 5, 4, 3)
#define PER_CHANNEL SIZES(1, 5, 1, 1)

static const float one = 1, zero = 0, two = 2;

/* What the formulas read. */
static struct array *x, *scale, *bias, *grid;
static int mode;

/* The value of y at these coordinates. */
typedef double formula(const int at[MOST_RANK]);

static double evaluate(formula *layer, const struct array *y, int index)
{
    int at[MOST_RANK] = {0};
    array_coordinates(y, index, at);
    return layer(at);
}

static void assert_layer(formula *layer, struct array *y, double alpha, double beta)
{
    for (int i = 0; i < y->count; i++)
        *array_at(y, i) = alpha * evaluate(layer, y, i) + beta * *array_at(y, i);
    assert_array(y, TOLERANCE);
}

static void assert_gradient(formula *layer, const struct array *dy, struct array *input,
                            struct array *gradient)
{
    const double step = 0x1p-20;
    for (int i = 0; i < input->count; i++) {
        double *moved = array_at(input, i), start = *moved, slope = 0;
        for (int side = -1; side <= 1; side += 2) {
            *moved = start + side * step;
            for (int j = 0; j < dy->count; j++)
                slope += side * evaluate(layer, dy, j) * *array_at(dy, j) / (2 * step);
        }
        *moved = start;
        *array_at(gradient, i) = slope;
    }
    assert_array(gradient, TOLERANCE);
}

/* Of x, and 0 outside it. */
static double value(int n, int c, int h, int w)
{
    const double *found = array_find(x, SIZES(n, c, h, w));
    return found ? *found : 0;
}

/* The mean of a power of the values that are normalised with this one. */
static double moment(const int at[MOST_RANK], int power)
{
    bool is_spatial = mode != CUDNN_BATCHNORM_PER_ACTIVATION;
    int height = is_spatial ? x->sizes[2] : 1, width = is_spatial ? x->sizes[3] : 1;
    int count = x->sizes[0] * height * width;
    double sum = 0;
    for (int i = 0; i < count; i++) {
        double each = is_spatial ? value(i / width / height, at[1], i / width % height, i % width)
                                 : value(i, at[1], at[2], at[3]);
        sum += power == 1 ? each : each * each;
    }
    return sum / count;
}

static double batch_mean(const int at[MOST_RANK])
{
    return moment(at, 1);
}

static double batch_variance(const int at[MOST_RANK])
{
    return moment(at, 2) - pow(moment(at, 1), 2);
}

static double batch_inverse(const int at[MOST_RANK])
{
    return 1 / sqrt(batch_variance(at) + EPSILON);
}

/* The element that a tensor with some sizes of 1 repeats here. */
static double repeated(const struct array *array, const int at[MOST_RANK])
{
    int inside[MOST_RANK] = {0};
    for (int i = 0; i < array->rank; i++)
        inside[i] = at[i] % array->sizes[i];
    return *array_find(array, inside);
}

static double batch_norm(const int at[MOST_RANK])
{
    return (repeated(x, at) - batch_mean(at)) * batch_inverse(at) * repeated(scale, at) +
           repeated(bias, at);
}

static void check_batch_norm(const int parameters[MOST_RANK])
{
    x = array_of_fractions(IMAGES);
    scale = array_of_fractions(parameters);
    bias = array_of_fractions(parameters);
    struct array *y = array_of_fractions(IMAGES), *dy = array_of_fractions(IMAGES),
                 *dx = array_of_fractions(IMAGES);
    struct array *mean = array_of_fractions(parameters), *variance = array_of_fractions(parameters);
    struct array *saved_mean = array_of_fractions(parameters),
                 *inverse = array_of_fractions(parameters);
    assert_ok(cudnnBatchNormalizationForwardTraining(
        dnn, mode, &two, &one, TENSOR(x), TENSOR(y), TENSOR(scale), bias->device, 0.25,
        mean->device, variance->device, EPSILON, saved_mean->device, inverse->device));
    double population = (double)x->count / scale->count;
    assert_layer(batch_norm, y, 2, 1);
    assert_layer(batch_mean, mean, 0.25, 0.75);
    assert_layer(batch_variance, variance, 0.25 * population / (population - 1), 0.75);
    assert_layer(batch_mean, saved_mean, 1, 0);
    assert_layer(batch_inverse, inverse, 1, 0);

    struct array *dscale = array_of_fractions(parameters), *dbias = array_of_fractions(parameters);
    bool recalls = mode == CUDNN_BATCHNORM_SPATIAL;
    assert_ok(cudnnBatchNormalizationBackwardEx(
        dnn, mode, CUDNN_BATCHNORM_OPS_BN, &one, &zero, &one, &zero, TENSOR(x), NULL, NULL,
        TENSOR(dy), NULL, NULL, TENSOR(dx), TENSOR(scale), NULL, dscale->device, dbias->device,
        EPSILON, recalls ? saved_mean->device : NULL, recalls ? inverse->device : NULL, NULL, NULL,
        0, NULL, 0));
    assert_gradient(batch_norm, dy, x, dx);
    assert_gradient(batch_norm, dy, scale, dscale);
    assert_gradient(batch_norm, dy, bias, dbias);
}

static void batch_normalisation_trains_by_channel_or_by_activation(void **state)
{
    (void)state;
    mode = CUDNN_BATCHNORM_SPATIAL;
    check_batch_norm(PER_CHANNEL);
    mode = CUDNN_BATCHNORM_PER_ACTIVATION;
    check_batch_norm(SIZES(1, 5, 4, 3));
}

static void inference_normalises_halves_by_the_given_moments(void **state)
{
    (void)state;
    x = array_create(CUDNN_DATA_HALF, CHANNELS_LAST, IMAGES);
    struct array *y = array_create(CUDNN_DATA_HALF, CHANNELS_LAST, IMAGES), *each[4];
    for (int i = 0; i < 4; i++)
        each[i] = array_of_fractions(PER_CHANNEL);
    for (int i = 0; i < x->count; i++) {
        int at[MOST_RANK];
        array_coordinates(x, i, at);
        *array_at(y, i) = (repeated(x, at) - repeated(each[2], at)) /
                              sqrt(repeated(each[3], at) + 3) * repeated(each[0], at) +
                          repeated(each[1], at);
    }
    assert_ok(cudnnBatchNormalizationForwardInference(
        dnn, CUDNN_BATCHNORM_SPATIAL, &one, &zero, TENSOR(x), TENSOR(y), TENSOR(each[0]),
        each[1]->device, each[2]->device, each[3]->device, 3));
    assert_array(y, 0.01);
    assert_int_equal(CUDNN_STATUS_CATEGORY(cudnnBatchNormalizationForwardInference(
                         dnn, CUDNN_BATCHNORM_SPATIAL, &one, &zero, TENSOR(x), TENSOR(y),
                         TENSOR(array_of_fractions(SIZES(1, 4, 1, 1))), words, words, words, 3)),
                     CUDNN_STATUS_BAD_PARAM);
}

/* For the layers whose calls take the same tensors after their settings. */
#define CHECK_LAYER(Name, layer, output, ...)                                                     \
    do {                                                                                          \
        x = array_of_fractions(IMAGES);                                                           \
        struct array *y = array_of_fractions(output), *dy = array_of_fractions(output),           \
                     *dx = array_of_fractions(IMAGES);                                            \
        assert_ok(cudnn##Name##Forward(dnn, __VA_ARGS__, &one, TENSOR(x), &zero, TENSOR(y)));     \
        assert_layer(layer, y, 1, 0);                                                             \
        assert_ok(cudnn##Name##Backward(dnn, __VA_ARGS__, &one, TENSOR(y), TENSOR(dy), TENSOR(x), \
                                        &zero, TENSOR(dx)));                                      \
        assert_gradient(layer, dy, x, dx);                                                        \
    } while (0)

/* Windows of 3 by 2, in steps of 2 and 1, with a padding of 1 above and below. */
static double pooled(const int at[MOST_RANK])
{
    double most = -INFINITY, sum = 0, count = 0;
    for (int i = 0; i < 6; i++) {
        const double *found =
            array_find(x, SIZES(at[0], at[1], 2 * at[2] - 1 + i / 2, at[3] + i % 2));
        count += found || mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING;
        sum += found ? *found : 0;
        most = found ? fmax(most, *found) : most;
    }
    return mode == CUDNN_POOLING_MAX ? most : sum / count;
}

static void pooling_takes_the_greatest_or_either_mean(void **state)
{
    (void)state;
    cudnnPoolingDescriptor_t pooling;
    assert_ok(cudnnCreatePoolingDescriptor(&pooling));
    for (mode = CUDNN_POOLING_MAX; mode <= CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING; mode++) {
        assert_ok(
            cudnnSetPooling2dDescriptor(pooling, mode, CUDNN_PROPAGATE_NAN, 3, 2, 1, 0, 2, 1));
        CHECK_LAYER(Pooling, pooled, SIZES(2, 5, 2, 2), pooling);
    }
    /* A result whose size was rounded up has windows that hang over the edge. */
    mode = CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
    CHECK_LAYER(Pooling, pooled, SIZES(2, 5, 3, 3), pooling);
    assert_ok(cudnnDestroyPoolingDescriptor(pooling));
}

static void a_means_gradient_needs_neither_input_nor_output(void **state)
{
    (void)state;
    cudnnPoolingDescriptor_t pooling;
    assert_ok(cudnnCreatePoolingDescriptor(&pooling));
    assert_ok(cudnnSetPooling2dDescriptor(pooling, CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING,
                                          CUDNN_PROPAGATE_NAN, 1, 2, 0, 0, 1, 2));
    struct array *given = array_of_fractions(SIZES(1, 1, 2, 2));
    struct array *spread = array_of_fractions(SIZES(1, 1, 2, 4));
    /* The stride of a dimension of size 1 does not count. */
    assert_ok(cudnnSetTensor4dDescriptorEx(given->shape, CUDNN_DATA_FLOAT, 1, 1, 2, 2, 0, 4, 2, 1));
    assert_ok(cudnnPoolingBackward(dnn, pooling, &(float){1}, NULL, NULL, TENSOR(given), NULL, NULL,
                                   &(float){0}, TENSOR(spread)));
    for (int i = 0; i < spread->count; i++)
        *array_at(spread, i) = *array_at(given, i / 2) / 2;
    assert_array(spread, 0);
    assert_ok(cudnnDestroyPoolingDescriptor(pooling));
}

static double activated(const int at[MOST_RANK])
{
    double v = repeated(x, at);
    const double all[] = {[CUDNN_ACTIVATION_SIGMOID] = 1 / (1 + exp(-v)),
                          [CUDNN_ACTIVATION_RELU] = fmax(v, 0),
                          [CUDNN_ACTIVATION_TANH] = tanh(v),
                          [CUDNN_ACTIVATION_CLIPPED_RELU] = fmin(fmax(v, 0), 1.5),
                          [CUDNN_ACTIVATION_ELU] = v > 0 ? v : 1.5 * (exp(v) - 1),
                          [CUDNN_ACTIVATION_SWISH] = v / (1 + exp(-0.5 * v))};
    return all[mode];
}

static void each_activation_has_its_function(void **state)
{
    (void)state;
    cudnnActivationDescriptor_t activation;
    assert_ok(cudnnCreateActivationDescriptor(&activation));
    for (mode = CUDNN_ACTIVATION_SIGMOID; mode <= CUDNN_ACTIVATION_SWISH; mode++) {
        assert_ok(cudnnSetActivationDescriptor(activation, mode, CUDNN_PROPAGATE_NAN, 1.5));
        assert_ok(cudnnSetActivationDescriptorSwishBeta(activation, 0.5));
        if (mode != CUDNN_ACTIVATION_IDENTITY)
            CHECK_LAYER(Activation, activated, IMAGES, activation);
    }
    assert_ok(cudnnDestroyActivationDescriptor(activation));
}

static double response(const int at[MOST_RANK])
{
    double squares = 0;
    for (int c = at[1] - 1; c <= at[1] + 2; c++)
        squares += pow(value(at[0], c, at[2], at[3]), 2);
    return repeated(x, at) / pow(2 + 0.5 / 4 * squares, 0.75);
}

static void a_response_is_normalised_by_nearby_channels(void **state)
{
    (void)state;
    cudnnLRNDescriptor_t lrn;
    assert_ok(cudnnCreateLRNDescriptor(&lrn));
    assert_ok(cudnnSetLRNDescriptor(lrn, 4, 0.5, 0.75, 2));
    CHECK_LAYER(LRNCrossChannel, response, IMAGES, lrn, CUDNN_LRN_CROSS_CHANNEL_DIM1);
    assert_ok(cudnnDestroyLRNDescriptor(lrn));
}

/* Plain across channels, or its logarithm across a whole image. */
static double softmax(const int at[MOST_RANK])
{
    bool is_whole = mode == CUDNN_SOFTMAX_MODE_INSTANCE;
    double sum = 0;
    for (int i = 0; i < (is_whole ? x->strides[0] : x->sizes[1]); i++)
        sum +=
            exp(is_whole ? *array_at(x, at[0] * x->strides[0] + i) : value(at[0], i, at[2], at[3]));
    return is_whole ? repeated(x, at) - log(sum) : exp(repeated(x, at)) / sum;
}

static void softmax_spans_an_image_or_its_channels(void **state)
{
    (void)state;
    for (mode = CUDNN_SOFTMAX_MODE_INSTANCE; mode <= CUDNN_SOFTMAX_MODE_CHANNEL; mode++) {
        cudnnSoftmaxAlgorithm_t algorithm =
            mode == CUDNN_SOFTMAX_MODE_INSTANCE ? CUDNN_SOFTMAX_LOG : CUDNN_SOFTMAX_ACCURATE;
        x = array_of_fractions(SIZES(2, 3, 2, 2));
        struct array *y = array_of_fractions(x->sizes), *dy = array_of_fractions(x->sizes),
                     *dx = array_of_fractions(x->sizes);
        assert_ok(cudnnSoftmaxForward(dnn, algorithm, mode, &one, TENSOR(x), &zero, TENSOR(y)));
        assert_layer(softmax, y, 1, 0);
        assert_ok(cudnnSoftmaxBackward(dnn, algorithm, mode, &one, TENSOR(y), TENSOR(dy), &zero,
                                       TENSOR(dx)));
        assert_gradient(softmax, dy, x, dx);
    }
}

/* Here x is theta, and the grid is 3 by 5. */
static double affine(const int at[MOST_RANK])
{
    return value(at[0], at[3], 0, 0) * (at[2] / 2.0 - 1) + value(at[0], at[3], 1, 0) * (at[1] - 1) +
           value(at[0], at[3], 2, 0);
}

static double sampled(const int at[MOST_RANK])
{
    const double *point = array_find(grid, SIZES(at[0], at[2], at[3], 0));
    double across = (point[0] + 1) / 2 * (x->sizes[3] - 1),
           down = (point[1] + 1) / 2 * (x->sizes[2] - 1), sum = 0;
    for (int h = 0; h < x->sizes[2]; h++)
        for (int w = 0; w < x->sizes[3]; w++)
            sum += value(at[0], at[1], h, w) * fmax(1 - fabs(down - h), 0) *
                   fmax(1 - fabs(across - w), 0);
    return sum;
}

static void a_spatial_transformer_makes_a_grid_and_samples_by_one(void **state)
{
    (void)state;
    struct array *y = array_of_fractions(SIZES(2, 5, 3, 5)), *dy = array_of_fractions(y->sizes);
    cudnnSpatialTransformerDescriptor_t transformer;
    assert_ok(cudnnCreateSpatialTransformerDescriptor(&transformer));
    assert_ok(cudnnSetSpatialTransformerNdDescriptor(transformer, CUDNN_SAMPLER_BILINEAR,
                                                     CUDNN_DATA_FLOAT, 4, y->sizes));

    x = array_of_fractions(SIZES(2, 2, 3, 1));
    grid = array_of_fractions(SIZES(2, 3, 5, 2));
    struct array *dgrid = array_of_fractions(grid->sizes), *dx = array_of_fractions(x->sizes);
    assert_ok(cudnnSpatialTfGridGeneratorForward(dnn, transformer, x->device, grid->device));
    assert_layer(affine, grid, 1, 0);
    assert_ok(cudnnSpatialTfGridGeneratorBackward(dnn, transformer, dgrid->device, dx->device));
    assert_gradient(affine, dgrid, x, dx);

    x = array_of_fractions(IMAGES);
    dx = array_of_fractions(IMAGES);
    grid = array_of_fractions(grid->sizes);
    assert_ok(cudnnSpatialTfSamplerForward(dnn, transformer, &two, TENSOR(x), grid->device, &one,
                                           TENSOR(y)));
    assert_layer(sampled, y, 2, 1);
    assert_ok(cudnnSpatialTfSamplerBackward(dnn, transformer, &one, TENSOR(x), &zero, TENSOR(dx),
                                            &one, TENSOR(dy), grid->device, &zero, dgrid->device));
    assert_gradient(sampled, dy, x, dx);
    assert_gradient(sampled, dy, grid, dgrid);
    assert_ok(cudnnDestroySpatialTransformerDescriptor(transformer));
}

static double copied(const int at[MOST_RANK])
{
    return repeated(x, at);
}

static double combined(const int at[MOST_RANK])
{
    double a = 2 * repeated(x, at), b = repeated(bias, at);
    return (const double[]){a + b, a * b, fmin(a, b), fmax(a, b), sqrt(a), 1 - a}[mode];
}

static void whole_tensors_are_added_laid_out_scaled_set_and_combined(void **state)
{
    (void)state;
    struct array *y = array_create(CUDNN_DATA_FLOAT, CHANNELS_LAST, IMAGES);
    x = array_of_fractions(IMAGES);
    assert_ok(cudnnTransformTensor(dnn, &two, TENSOR(x), &one, TENSOR(y)));
    assert_layer(copied, y, 2, 1);
    bias = x = array_of_fractions(PER_CHANNEL);
    assert_ok(cudnnAddTensor(dnn, &one, TENSOR(x), &two, TENSOR(y)));
    assert_layer(copied, y, 1, 2);
    assert_ok(cudnnScaleTensor(dnn, TENSOR(y), &two));
    assert_layer(copied, y, 0, 2);

    cudnnOpTensorDescriptor_t operation;
    assert_ok(cudnnCreateOpTensorDescriptor(&operation));
    x = array_of_fractions(IMAGES);
    y = array_of_fractions(IMAGES);
    for (mode = CUDNN_OP_TENSOR_ADD; mode <= CUDNN_OP_TENSOR_NOT; mode++) {
        if (mode == CUDNN_OP_TENSOR_SQRT) {
            assert_ok(cudnnSetTensor(dnn, TENSOR(x), &(float){8}));
            for (int i = 0; i < x->count; i++)
                *array_at(x, i) = 8;
        }
        assert_ok(
            cudnnSetOpTensorDescriptor(operation, mode, CUDNN_DATA_FLOAT, CUDNN_PROPAGATE_NAN));
        assert_ok(
            cudnnOpTensor(dnn, operation, &two, TENSOR(x), &one, TENSOR(bias), &one, TENSOR(y)));
        assert_layer(combined, y, 1, 1);
    }
    assert_ok(cudnnDestroyOpTensorDescriptor(operation));
}

/* Over x's second and last dimensions. The last of the list is where the greatest is. */
static double reduced(const int at[MOST_RANK])
{
    double sum = 0, product = 1, least = INFINITY, most = -INFINITY, sizes = 0, squares = 0,
           place = 0;
    int width = x->sizes[3], count = x->sizes[1] * width;
    for (int i = 0; i < count; i++) {
        double v = value(at[0], i / width, at[2], i % width);
        place = v > most ? i : place;
        sum += v, product *= v, sizes += fabs(v), squares += v * v;
        least = fmin(least, v), most = fmax(most, v);
    }
    return (const double[]){sum,         product, least,         most,    fmax(most, -least),
                            sum / count, sizes,   sqrt(squares), product, place}[mode];
}

static double channel_sum(const int at[MOST_RANK])
{
    return batch_mean(at) * x->count / x->sizes[1];
}

static void reductions_give_values_and_the_place_of_the_greatest(void **state)
{
    (void)state;
    x = array_of_fractions(SIZES(2, 2, 4, 3));
    struct array *y = array_of_fractions(SIZES(2, 1, 4, 1));
    struct array *places = array_create(CUDNN_DATA_INT32, CHANNELS_FIRST, y->sizes);
    cudnnReduceTensorDescriptor_t reduction;
    assert_ok(cudnnCreateReduceTensorDescriptor(&reduction));
    for (mode = CUDNN_REDUCE_TENSOR_ADD; mode <= CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS; mode++) {
        assert_ok(
            cudnnSetReduceTensorDescriptor(reduction, mode, CUDNN_DATA_FLOAT, CUDNN_PROPAGATE_NAN,
                                           mode == CUDNN_REDUCE_TENSOR_MAX, CUDNN_32BIT_INDICES));
        assert_ok(cudnnReduceTensor(dnn, reduction, places->device, y->count * sizeof(int), words,
                                    WORD_COUNT * sizeof *words, &one, TENSOR(x), &zero, TENSOR(y)));
        assert_layer(reduced, y, 1, 0);
    }
    assert_layer(reduced, places, 1, 0);
    assert_ok(cudnnDestroyReduceTensorDescriptor(reduction));

    mode = CUDNN_BATCHNORM_SPATIAL;
    y = array_of_fractions(SIZES(1, 2, 1, 1));
    assert_ok(cudnnConvolutionBackwardBias(dnn, &two, TENSOR(x), &one, TENSOR(y)));
    assert_layer(channel_sum, y, 2, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DNN_TEST(batch_normalisation_trains_by_channel_or_by_activation),
        DNN_TEST(inference_normalises_halves_by_the_given_moments),
        DNN_TEST(pooling_takes_the_greatest_or_either_mean),
        DNN_TEST(a_means_gradient_needs_neither_input_nor_output),
        DNN_TEST(each_activation_has_its_function),
        DNN_TEST(a_response_is_normalised_by_nearby_channels),
        DNN_TEST(softmax_spans_an_image_or_its_channels),
        DNN_TEST(a_spatial_transformer_makes_a_grid_and_samples_by_one),
        DNN_TEST(whole_tensors_are_added_laid_out_scaled_set_and_combined),
        DNN_TEST(reductions_give_values_and_the_place_of_the_greatest),
    };
    return cmocka_run_group_tests(tests, create_handle, destroy_handle);
}
