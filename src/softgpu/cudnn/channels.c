/* What normalises across a pixel's channels: softmax, and local response normalisation. */
#include <math.h>

#include "softgpu/cudnn/layer.h"

struct cudnnLRNStruct {
    unsigned width;
    double alpha, beta, k;
};

/* The values that are normalised together are count of them, step apart. */
struct across {
    struct work work;
    void (*normalise)(const struct across *across, double *const values[]);
    int64_t count, step;
    bool is_logarithmic;
    struct cudnnLRNStruct lrn;
};

static bool normalise_all(const struct work *work, struct context *context, double *const values[])
{
    const struct across *across = (const struct across *)work;
    int64_t lines = (int64_t)tensor_count(&work->operands[LAYER_Y].tensor, 0) / across->count;
    for (int64_t line = 0; line < lines && !context->stopped; line++) {
        int64_t start = line / across->step * across->step * across->count + line % across->step;
        double *of_line[LAYER_DY + 1];
        for (size_t i = 0; i < COUNT_OF(of_line); i++)
            of_line[i] = values[i] ? values[i] + start : NULL;
        across->normalise(across, of_line);
    }
    return true;
}

static cudnnStatus_t submit(cudnnHandle_t handle, struct across *across, bool takes_whole_image)
{
    const struct tensor *y = &across->work.operands[LAYER_Y].tensor;
    if (y->rank < 2 || !layer_keeps_shape(&across->work))
        return CUDNN_STATUS_BAD_PARAM;
    across->count = takes_whole_image ? (int64_t)tensor_count(y, 1) : y->sizes[1];
    across->step = takes_whole_image ? 1 : (int64_t)tensor_count(y, 2);
    return work_submit(handle, &across->work, sizeof *across);
}

static void softmax(const struct across *across, double *const values[])
{
    const double *x = values[LAYER_X];
    int64_t step = across->step, end = across->count * step;
    double most = -INFINITY, sum = 0;
    for (int64_t i = 0; i < end; i += step)
        most = fmax(most, x[i]);
    for (int64_t i = 0; i < end; i += step)
        sum += exp(x[i] - most);
    for (int64_t i = 0; i < end; i += step)
        values[LAYER_Y][i] =
            across->is_logarithmic ? x[i] - most - log(sum) : exp(x[i] - most) / sum;
}

static void softmax_gradient(const struct across *across, double *const values[])
{
    const double *y = values[LAYER_Y], *dy = values[LAYER_DY];
    int64_t step = across->step, end = across->count * step;
    double sum = 0;
    for (int64_t i = 0; i < end; i += step)
        sum += across->is_logarithmic ? dy[i] : dy[i] * y[i];
    for (int64_t i = 0; i < end; i += step)
        values[LAYER_DX][i] =
            across->is_logarithmic ? dy[i] - exp(y[i]) * sum : y[i] * (dy[i] - sum);
}

static cudnnStatus_t submit_softmax(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                    cudnnSoftmaxMode_t mode, struct across *across)
{
    if (algorithm > CUDNN_SOFTMAX_LOG || mode > CUDNN_SOFTMAX_MODE_CHANNEL)
        return CUDNN_STATUS_BAD_PARAM;
    across->is_logarithmic = algorithm == CUDNN_SOFTMAX_LOG;
    return submit(handle, across, mode == CUDNN_SOFTMAX_MODE_INSTANCE);
}

cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                  cudnnSoftmaxMode_t mode, LAYER_FORWARD_PARAMETERS)
{
    struct across across = {LAYER_FORWARD(normalise_all), .normalise = softmax};
    return submit_softmax(handle, algorithm, mode, &across);
}

cudnnStatus_t cudnnSoftmaxBackward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                   cudnnSoftmaxMode_t mode, const void *alpha,
                                   cudnnTensorDescriptor_t y_shape, const void *y,
                                   cudnnTensorDescriptor_t dy_shape, const void *dy,
                                   const void *beta, cudnnTensorDescriptor_t dx_shape, void *dx)
{
    struct across across = {.work.compute = normalise_all, .normalise = softmax_gradient};
    across.work.operands[LAYER_Y] = work_input(TENSOR_OF(y_shape), y);
    across.work.operands[LAYER_DY] = work_input(TENSOR_OF(dy_shape), dy);
    across.work.operands[LAYER_DX] = work_scaled(TENSOR_OF(dx_shape), dx, alpha, beta);
    return submit_softmax(handle, algorithm, mode, &across);
}

PLAIN_DESCRIPTOR(LRN)

cudnnStatus_t cudnnSetLRNDescriptor(cudnnLRNDescriptor_t lrn, unsigned width, double alpha,
                                    double beta, double k)
{
    if (!lrn || width < CUDNN_LRN_MIN_N || width > CUDNN_LRN_MAX_N || k < CUDNN_LRN_MIN_K ||
        beta < CUDNN_LRN_MIN_BETA)
        return CUDNN_STATUS_BAD_PARAM;
    *lrn = (struct cudnnLRNStruct){width, alpha, beta, k};
    return CUDNN_STATUS_SUCCESS;
}

/* Computes y, or its gradient if there is a place for that. */
static void respond(const struct across *across, double *const values[])
{
    const struct cudnnLRNStruct *lrn = &across->lrn;
    const double *x = values[LAYER_X];
    int64_t step = across->step, end = across->count * step, behind = (lrn->width - 1) / 2 * step;
    for (int64_t i = 0; i < end; i += step) {
        int64_t first = i > behind ? i - behind : 0;
        int64_t stop = (int64_t)min_u64(i - behind + lrn->width * step, end);
        double base = lrn->k;
        for (int64_t j = first; j < stop; j += step)
            base += lrn->alpha / lrn->width * x[j] * x[j];
        double factor = pow(base, -lrn->beta);
        if (!values[LAYER_DX]) {
            values[LAYER_Y][i] = x[i] * factor;
            continue;
        }
        double passed = values[LAYER_DY][i] * factor;
        values[LAYER_DX][i] += passed;
        for (int64_t j = first; j < stop; j += step)
            values[LAYER_DX][j] -=
                2 * lrn->alpha / lrn->width * lrn->beta * passed * x[i] * x[j] / base;
    }
}

static cudnnStatus_t submit_lrn(cudnnHandle_t handle, cudnnLRNDescriptor_t lrn, cudnnLRNMode_t mode,
                                struct work work)
{
    if (!lrn || !lrn->width || mode != CUDNN_LRN_CROSS_CHANNEL_DIM1)
        return CUDNN_STATUS_BAD_PARAM;
    return submit(handle, &(struct across){work, respond, .lrn = *lrn}, false);
}

cudnnStatus_t cudnnLRNCrossChannelForward(cudnnHandle_t handle, cudnnLRNDescriptor_t lrn,
                                          cudnnLRNMode_t mode, LAYER_FORWARD_PARAMETERS)
{
    return submit_lrn(handle, lrn, mode, (struct work)LAYER_FORWARD(normalise_all));
}

cudnnStatus_t cudnnLRNCrossChannelBackward(cudnnHandle_t handle, cudnnLRNDescriptor_t lrn,
                                           cudnnLRNMode_t mode, LAYER_BACKWARD_PARAMETERS)
{
    return submit_lrn(handle, lrn, mode, (struct work)LAYER_BACKWARD(normalise_all));
}
