/* The greatest or the mean of each window, and their gradients. */
#include <math.h>

#include "softgpu/cudnn/layer.h"
#include "softgpu/cudnn/sliding.h"

struct cudnnPoolingStruct {
    cudnnPoolingMode_t mode;
    bool drops_nan;
    struct sliding sliding;
};

struct pooling {
    struct work work;
    struct cudnnPoolingStruct settings;
};

PLAIN_DESCRIPTOR(Pooling)

cudnnStatus_t cudnnSetPoolingNdDescriptor(cudnnPoolingDescriptor_t pooling, cudnnPoolingMode_t mode,
                                          cudnnNanPropagation_t nan, int axes, const int window[],
                                          const int padding[], const int strides[])
{
    if (!pooling || !window || mode > CUDNN_POOLING_MAX_DETERMINISTIC || nan > CUDNN_PROPAGATE_NAN)
        return CUDNN_STATUS_BAD_PARAM;
    pooling->mode = mode;
    pooling->drops_nan = nan == CUDNN_NOT_PROPAGATE_NAN;
    return sliding_describe(&pooling->sliding, axes, window, padding, strides, NULL);
}

static bool takes_greatest(const struct cudnnPoolingStruct *settings)
{
    return settings->mode == CUDNN_POOLING_MAX || settings->mode == CUDNN_POOLING_MAX_DETERMINISTIC;
}

/* The first of the greatest, or IN_PADDING if the window holds nothing else. */
static int32_t greatest(const struct cudnnPoolingStruct *settings, const double *x,
                        const int32_t *sources)
{
    int32_t best = IN_PADDING;
    for (const int32_t *at = sources; at < sources + settings->sliding.taps; at++) {
        if (*at == IN_PADDING || (isnan(x[*at]) && settings->drops_nan))
            continue;
        if (best == IN_PADDING || x[*at] > x[best] || isnan(x[*at]))
            best = *at;
    }
    return best;
}

/* Computes one value of y, or else spreads its gradient. */
static void pool_window(const struct cudnnPoolingStruct *settings, double *const values[],
                        int64_t plane, int64_t position, const int32_t *sources)
{
    int64_t start = plane * settings->sliding.inputs,
            result = plane * settings->sliding.positions + position;
    int64_t taps = settings->sliding.taps;
    const double *x = values[LAYER_X] + start;
    int32_t best;
    if (takes_greatest(settings)) {
        best = greatest(settings, x, sources);
        sources = &best;
        taps = 1;
        if (best == IN_PADDING)
            values[LAYER_Y][result] = -INFINITY;
    }
    double divisor = 0;
    for (int64_t i = 0; i < taps; i++)
        divisor += sources[i] != IN_PADDING ||
                   settings->mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING;
    for (int64_t i = 0; i < taps; i++) {
        if (sources[i] == IN_PADDING)
            continue;
        if (values[LAYER_DX])
            values[LAYER_DX][start + sources[i]] += values[LAYER_DY][result] / divisor;
        else
            values[LAYER_Y][result] += x[sources[i]] / divisor;
    }
}

static bool pool(const struct work *work, struct context *context, double *const values[])
{
    const struct cudnnPoolingStruct *settings = &((const struct pooling *)work)->settings;
    const int64_t *sizes = work->operands[LAYER_X].tensor.sizes;
    int32_t *sources = calloc((size_t)settings->sliding.taps, sizeof *sources);
    if (!sources)
        return false;
    for (int64_t position = 0; position < settings->sliding.positions && !context->stopped;
         position++) {
        sliding_sources(&settings->sliding, position, 1, sources);
        for (int64_t plane = 0; plane < sizes[0] * sizes[1] && !context->stopped; plane++)
            pool_window(settings, values, plane, position, sources);
    }
    free(sources);
    return true;
}

static cudnnStatus_t submit(cudnnHandle_t handle, cudnnPoolingDescriptor_t settings,
                            struct work work)
{
    const struct work_operand *operands = work.operands;
    const struct tensor *x = &operands[LAYER_X].tensor, *y = &operands[LAYER_Y].tensor;
    if (!settings || x->type != y->type || x->sizes[1] != y->sizes[1] ||
        (operands[LAYER_DY].is_read && (!tensors_match(x, &operands[LAYER_DX].tensor) ||
                                        !tensors_match(y, &operands[LAYER_DY].tensor))))
        return CUDNN_STATUS_BAD_PARAM;
    struct pooling pooling = {work, *settings};
    cudnnStatus_t status = sliding_fit(&pooling.settings.sliding, x, y);
    return status ? status : work_submit(handle, &pooling.work, sizeof pooling);
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t pooling,
                                  LAYER_FORWARD_PARAMETERS)
{
    return submit(handle, pooling, (struct work)LAYER_FORWARD(pool));
}

cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t pooling,
                                   LAYER_BACKWARD_PARAMETERS)
{
    /* A mean's gradient needs neither x nor y, which a program may then leave out. */
    if (pooling && !takes_greatest(pooling) && !x && !y) {
        x_shape = dx_shape, x = dx;
        y_shape = dy_shape, y = dy;
    }
    return submit(handle, pooling, (struct work)LAYER_BACKWARD(pool));
}
