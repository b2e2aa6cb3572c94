/* Batch normalisation, which needs no workspace and keeps nothing in the reserve. */
#include <math.h>

#include "softgpu/cudnn/work.h"

enum {
    X,
    Y,
    DY,
    SCALE,
    BIAS,
    MEAN,
    VARIANCE,
    SAVED_MEAN,
    SAVED_INVERSE
};
enum {
    DX = Y,
    DBIAS = BIAS,
    DSCALE = VARIANCE
};

struct batch_norm {
    struct work work;
    double epsilon;
    uint64_t images, channels, run; /* each image has a run of values for each channel */
};

/* Gives i the place of each of a channel's values. */
#define FOR_CHANNEL(i, norm, channel)                                           \
    for (uint64_t image = 0; image < (norm)->images; image++)                   \
        for (uint64_t i = (image * (norm)->channels + (channel)) * (norm)->run, \
                      end = (i) + (norm)->run;                                  \
             (i) < end; (i)++)

struct moments {
    double mean, variance, inverse; /* the last is 1 over the deviation */
};

static struct moments moments_of(const struct batch_norm *norm, double mean, double variance)
{
    return (struct moments){mean, variance, 1 / sqrt(variance + norm->epsilon)};
}

static double population(const struct batch_norm *norm)
{
    return (double)(norm->images * norm->run);
}

static struct moments measure(const struct batch_norm *norm, const double *x, uint64_t channel)
{
    double sum = 0, squares = 0;
    FOR_CHANNEL (i, norm, channel)
        sum += x[i];
    double mean = sum / population(norm);
    FOR_CHANNEL (i, norm, channel)
        squares += (x[i] - mean) * (x[i] - mean);
    return moments_of(norm, mean, squares / population(norm));
}

static void normalise(const struct batch_norm *norm, double *const values[], uint64_t channel,
                      struct moments moments)
{
    double factor = values[SCALE][channel] * moments.inverse, bias = values[BIAS][channel];
    FOR_CHANNEL (i, norm, channel)
        values[Y][i] = (values[X][i] - moments.mean) * factor + bias;
}

static bool infer(const struct work *work, struct context *context, double *const values[])
{
    const struct batch_norm *norm = (const struct batch_norm *)work;
    for (uint64_t c = 0; c < norm->channels && !context->stopped; c++)
        normalise(norm, values, c, moments_of(norm, values[MEAN][c], values[VARIANCE][c]));
    return true;
}

static bool train(const struct work *work, struct context *context, double *const values[])
{
    const struct batch_norm *norm = (const struct batch_norm *)work;
    double unbiasing = population(norm) / fmax(population(norm) - 1, 1);
    for (uint64_t c = 0; c < norm->channels && !context->stopped; c++) {
        struct moments moments = measure(norm, values[X], c);
        normalise(norm, values, c, moments);
        if (values[MEAN])
            values[MEAN][c] = moments.mean;
        if (values[VARIANCE])
            values[VARIANCE][c] = moments.variance * unbiasing;
        if (values[SAVED_MEAN]) {
            values[SAVED_MEAN][c] = moments.mean;
            values[SAVED_INVERSE][c] = moments.inverse;
        }
    }
    return true;
}

static bool differentiate(const struct work *work, struct context *context, double *const values[])
{
    const struct batch_norm *norm = (const struct batch_norm *)work;
    const double *x = values[X], *dy = values[DY];
    for (uint64_t c = 0; c < norm->channels && !context->stopped; c++) {
        struct moments m = values[SAVED_MEAN]
                               ? (struct moments){.mean = values[SAVED_MEAN][c],
                                                  .inverse = values[SAVED_INVERSE][c]}
                               : measure(norm, x, c);
        double dbias = 0, dscale = 0;
        FOR_CHANNEL (i, norm, c) {
            dbias += dy[i];
            dscale += dy[i] * (x[i] - m.mean) * m.inverse;
        }
        values[DBIAS][c] = dbias;
        values[DSCALE][c] = dscale;
        double factor = values[SCALE][c] * m.inverse, shift = dbias / population(norm);
        double slope = dscale * m.inverse / population(norm);
        FOR_CHANNEL (i, norm, c)
            values[DX][i] = factor * (dy[i] - shift - (x[i] - m.mean) * slope);
    }
    return true;
}

static cudnnStatus_t derive(const struct tensor *x, cudnnBatchNormMode_t mode, struct tensor *to)
{
    if (x->rank < 4 || x->rank > 5 || mode > CUDNN_BATCHNORM_SPATIAL_PERSISTENT)
        return CUDNN_STATUS_BAD_PARAM;
    *to = *x;
    to->type = x->type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
    for (int i = 0; i < x->rank; i++)
        if (i == 0 || (i > 1 && mode != CUDNN_BATCHNORM_PER_ACTIVATION))
            to->sizes[i] = 1;
    tensor_pack(to, CUDNN_TENSOR_NCHW);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t submit(cudnnHandle_t handle, cudnnBatchNormMode_t mode, double epsilon,
                            struct work work)
{
    const struct work_operand *operands = work.operands;
    const struct tensor *x = &operands[X].tensor;
    struct tensor parameters;
    if (derive(x, mode, &parameters) || !tensors_match(&parameters, &operands[SCALE].tensor) ||
        !tensors_match(x, &operands[Y].tensor) ||
        (operands[DY].is_read && !tensors_match(x, &operands[DY].tensor)) ||
        !operands[SAVED_MEAN].address != !operands[SAVED_INVERSE].address ||
        epsilon < CUDNN_BN_MIN_EPSILON)
        return CUDNN_STATUS_BAD_PARAM;
    struct batch_norm norm = {work, epsilon, (uint64_t)x->sizes[0], tensor_count(&parameters, 0),
                              0};
    norm.run = tensor_count(x, 1) / norm.channels;
    return work_submit(handle, &norm.work, sizeof norm);
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void *alpha, const void *beta,
    cudnnTensorDescriptor_t x_shape, const void *x, cudnnTensorDescriptor_t y_shape, void *y,
    cudnnTensorDescriptor_t parameters, const void *scale, const void *bias, const void *mean,
    const void *variance, double epsilon)
{
    struct tensor each = TENSOR_OF(parameters);
    return submit(handle, mode, epsilon,
                  (struct work){.compute = infer,
                                .operands = {
                                    [X] = work_input(TENSOR_OF(x_shape), x),
                                    [Y] = work_scaled(TENSOR_OF(y_shape), y, alpha, beta),
                                    [SCALE] = work_input(each, scale),
                                    [BIAS] = work_input(each, bias),
                                    [MEAN] = work_input(each, mean),
                                    [VARIANCE] = work_input(each, variance),
                                }});
}

cudnnStatus_t cudnnBatchNormalizationForwardTraining(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void *alpha, const void *beta,
    cudnnTensorDescriptor_t x_shape, const void *x, cudnnTensorDescriptor_t y_shape, void *y,
    cudnnTensorDescriptor_t parameters, const void *scale, const void *bias, double factor,
    void *mean, void *variance, double epsilon, void *saved_mean, void *saved_inverse)
{
    struct tensor each = TENSOR_OF(parameters);
    return submit(
        handle, mode, epsilon,
        (struct work){
            .compute = train,
            .operands = {
                [X] = work_input(TENSOR_OF(x_shape), x),
                [Y] = work_scaled(TENSOR_OF(y_shape), y, alpha, beta),
                [SCALE] = work_input(each, scale),
                [BIAS] = work_input(each, bias),
                [MEAN] = work_optional(work_output(each, mean, factor, 1 - factor)),
                [VARIANCE] = work_optional(work_output(each, variance, factor, 1 - factor)),
                [SAVED_MEAN] = work_optional(work_output(each, saved_mean, 1, 0)),
                [SAVED_INVERSE] = work_optional(work_output(each, saved_inverse, 1, 0)),
            }});
}

cudnnStatus_t cudnnBatchNormalizationBackward(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void *alpha, const void *beta,
    const void *parameter_alpha, const void *parameter_beta, cudnnTensorDescriptor_t x_shape,
    const void *x, cudnnTensorDescriptor_t dy_shape, const void *dy,
    cudnnTensorDescriptor_t dx_shape, void *dx, cudnnTensorDescriptor_t parameters,
    const void *scale, void *dscale, void *dbias, double epsilon, const void *saved_mean,
    const void *saved_inverse)
{
    struct tensor each = TENSOR_OF(parameters);
    return submit(
        handle, mode, epsilon,
        (struct work){.compute = differentiate,
                      .operands = {
                          [X] = work_input(TENSOR_OF(x_shape), x),
                          [DY] = work_input(TENSOR_OF(dy_shape), dy),
                          [DX] = work_scaled(TENSOR_OF(dx_shape), dx, alpha, beta),
                          [SCALE] = work_input(each, scale),
                          [DSCALE] = work_scaled(each, dscale, parameter_alpha, parameter_beta),
                          [DBIAS] = work_scaled(each, dbias, parameter_alpha, parameter_beta),
                          [SAVED_MEAN] = work_optional(work_input(each, saved_mean)),
                          [SAVED_INVERSE] = work_optional(work_input(each, saved_inverse)),
                      }});
}

/* The rest have parameters for a fused activation and its memory, which are of no use here. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static cudnnStatus_t check_unfused(cudnnBatchNormOps_t operations)
{
    return operations == CUDNN_BATCHNORM_OPS_BN
               ? CUDNN_STATUS_SUCCESS
               : dnn_refuse("batch normalisation that is fused with an activation");
}

static cudnnStatus_t need_no_memory(cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
                                    cudnnTensorDescriptor_t x, size_t *size)
{
    struct tensor parameters;
    if (!x || !size || derive(&x->tensor, mode, &parameters))
        return CUDNN_STATUS_BAD_PARAM;
    *size = 0;
    return check_unfused(operations);
}

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t z, cudnnTensorDescriptor_t y,
    cudnnTensorDescriptor_t parameters, cudnnActivationDescriptor_t activation, size_t *size)
{
    return need_no_memory(mode, operations, x, size);
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y, cudnnTensorDescriptor_t dy,
    cudnnTensorDescriptor_t dz, cudnnTensorDescriptor_t dx, cudnnTensorDescriptor_t parameters,
    cudnnActivationDescriptor_t activation, size_t *size)
{
    return need_no_memory(mode, operations, x, size);
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t x, size_t *size)
{
    return need_no_memory(mode, operations, x, size);
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    const void *alpha, const void *beta, cudnnTensorDescriptor_t x_shape, const void *x,
    cudnnTensorDescriptor_t z_shape, const void *z, cudnnTensorDescriptor_t y_shape, void *y,
    cudnnTensorDescriptor_t parameters, const void *scale, const void *bias, double factor,
    void *mean, void *variance, double epsilon, void *saved_mean, void *saved_inverse,
    cudnnActivationDescriptor_t activation, void *workspace, size_t workspace_size, void *reserve,
    size_t reserve_size)
{
    cudnnStatus_t status = check_unfused(operations);
    return status ? status
                  : cudnnBatchNormalizationForwardTraining(
                        handle, mode, alpha, beta, x_shape, x, y_shape, y, parameters, scale, bias,
                        factor, mean, variance, epsilon, saved_mean, saved_inverse);
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    const void *alpha, const void *beta, const void *parameter_alpha, const void *parameter_beta,
    cudnnTensorDescriptor_t x_shape, const void *x, cudnnTensorDescriptor_t y_shape, const void *y,
    cudnnTensorDescriptor_t dy_shape, const void *dy, cudnnTensorDescriptor_t dz_shape, void *dz,
    cudnnTensorDescriptor_t dx_shape, void *dx, cudnnTensorDescriptor_t parameters,
    const void *scale, const void *bias, void *dscale, void *dbias, double epsilon,
    const void *saved_mean, const void *saved_inverse, cudnnActivationDescriptor_t activation,
    void *workspace, size_t workspace_size, void *reserve, size_t reserve_size)
{
    cudnnStatus_t status = check_unfused(operations);
    return status ? status
                  : cudnnBatchNormalizationBackward(handle, mode, alpha, beta, parameter_alpha,
                                                    parameter_beta, x_shape, x, dy_shape, dy,
                                                    dx_shape, dx, parameters, scale, dscale, dbias,
                                                    epsilon, saved_mean, saved_inverse);
}
