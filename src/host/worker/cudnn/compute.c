/* The older calls' work in a stream. */
#include "api/cudnn/needs.h"
#include "host/worker/cudnn/descriptors.h"

#define AT(name) operands[DNN_##name]
#define TENSOR(name) made->tensors[DNN_##name], AT(name)
#define FILTER made->filter, AT(W)
#define WORKSPACE AT(WORKSPACE), AT(WORKSPACE) ? work->workspace_size : 0
#define RESERVE AT(RESERVE), AT(RESERVE) ? work->reserve_size : 0
#define ALGORITHM made->convolution, work->variant, WORKSPACE
#define NORM_SCALE made->tensors[DNN_BIAS], AT(SCALE)
#define SAVED work->epsilon, AT(SAVED_MEAN), AT(SAVED_VARIANCE)
#define STATISTICS work->average_factor, AT(MEAN), AT(VARIANCE), SAVED
#define RUN(function, ...) DNN_HOST(cudnn##function, handle, __VA_ARGS__)

static cudnnStatus_t run(cudnnHandle_t handle, const struct dnn_work *work,
                         const struct dnn_descriptors *made, void *const *operands)
{
    const void *alpha = &work->scalars[0], *beta = &work->scalars[1];
    const void *other_alpha = &work->scalars[2], *other_beta = &work->scalars[3];
    uint32_t mode = work->mode, variant = work->variant;
    switch (work->routine) {
    case DNN_ADD:
        return RUN(AddTensor, alpha, TENSOR(X), beta, TENSOR(Y));
    case DNN_TRANSFORM:
        return RUN(TransformTensor, alpha, TENSOR(X), beta, TENSOR(Y));
    case DNN_SET:
        return RUN(SetTensor, TENSOR(Y), alpha);
    case DNN_MULTIPLY:
        return RUN(ScaleTensor, TENSOR(Y), alpha);
    case DNN_OPERATE:
        return RUN(OpTensor, made->operation, alpha, TENSOR(X), other_alpha, TENSOR(Z), beta,
                   TENSOR(Y));
    case DNN_REDUCE:
        return RUN(ReduceTensor, made->reduction, RESERVE, WORKSPACE, alpha, TENSOR(X), beta,
                   TENSOR(Y));
    case DNN_SOFTMAX:
        return RUN(SoftmaxForward, variant, mode, alpha, TENSOR(X), beta, TENSOR(Y));
    case DNN_SOFTMAX_BACKWARD:
        return RUN(SoftmaxBackward, variant, mode, alpha, TENSOR(Y), TENSOR(DY), beta, TENSOR(DX));
    case DNN_POOL:
        return RUN(PoolingForward, made->pooling, alpha, TENSOR(X), beta, TENSOR(Y));
    case DNN_POOL_BACKWARD:
        return RUN(PoolingBackward, made->pooling, alpha, TENSOR(Y), TENSOR(DY), TENSOR(X), beta,
                   TENSOR(DX));
    case DNN_ACTIVATE:
        return RUN(ActivationForward, made->activation, alpha, TENSOR(X), beta, TENSOR(Y));
    case DNN_ACTIVATE_BACKWARD:
        return RUN(ActivationBackward, made->activation, alpha, TENSOR(Y), TENSOR(DY), TENSOR(X),
                   beta, TENSOR(DX));
    case DNN_LRN_FORWARD:
        return RUN(LRNCrossChannelForward, made->lrn, mode, alpha, TENSOR(X), beta, TENSOR(Y));
    case DNN_LRN_BACKWARD:
        return RUN(LRNCrossChannelBackward, made->lrn, mode, alpha, TENSOR(Y), TENSOR(DY),
                   TENSOR(X), beta, TENSOR(DX));
    case DNN_NORM_INFERENCE:
        return RUN(BatchNormalizationForwardInference, mode, alpha, beta, TENSOR(X), TENSOR(Y),
                   NORM_SCALE, AT(BIAS), AT(MEAN), AT(VARIANCE), work->epsilon);
    case DNN_NORM_TRAINING:
        return RUN(BatchNormalizationForwardTraining, mode, alpha, beta, TENSOR(X), TENSOR(Y),
                   NORM_SCALE, AT(BIAS), STATISTICS);
    case DNN_NORM_TRAINING_EX:
        return RUN(BatchNormalizationForwardTrainingEx, mode, variant, alpha, beta, TENSOR(X),
                   TENSOR(Z), TENSOR(Y), NORM_SCALE, AT(BIAS), STATISTICS, made->activation,
                   WORKSPACE, RESERVE);
    case DNN_NORM_BACKWARD:
        return RUN(BatchNormalizationBackward, mode, alpha, beta, other_alpha, other_beta,
                   TENSOR(X), TENSOR(DY), TENSOR(DX), NORM_SCALE, AT(DSCALE), AT(DBIAS), SAVED);
    case DNN_NORM_BACKWARD_EX:
        return RUN(BatchNormalizationBackwardEx, mode, variant, alpha, beta, other_alpha,
                   other_beta, TENSOR(X), TENSOR(Y), TENSOR(DY), TENSOR(Z), TENSOR(DX), NORM_SCALE,
                   AT(BIAS), AT(DSCALE), AT(DBIAS), SAVED, made->activation, WORKSPACE, RESERVE);
    case DNN_MAKE_GRID:
        return RUN(SpatialTfGridGeneratorForward, made->transformer, AT(THETA), AT(GRID));
    case DNN_MAKE_GRID_BACKWARD:
        return RUN(SpatialTfGridGeneratorBackward, made->transformer, AT(DGRID), AT(THETA));
    case DNN_SAMPLE:
        return RUN(SpatialTfSamplerForward, made->transformer, alpha, TENSOR(X), AT(GRID), beta,
                   TENSOR(Y));
    case DNN_SAMPLE_BACKWARD:
        return RUN(SpatialTfSamplerBackward, made->transformer, alpha, TENSOR(X), beta, TENSOR(DX),
                   other_alpha, TENSOR(DY), AT(GRID), other_beta, AT(DGRID));
    case DNN_CONVOLVE:
        return RUN(ConvolutionForward, alpha, TENSOR(X), FILTER, ALGORITHM, beta, TENSOR(Y));
    case DNN_CONVOLVE_BACKWARD_DATA:
        return RUN(ConvolutionBackwardData, alpha, FILTER, TENSOR(Y), ALGORITHM, beta, TENSOR(X));
    case DNN_CONVOLVE_BACKWARD_FILTER:
        return RUN(ConvolutionBackwardFilter, alpha, TENSOR(X), TENSOR(Y), ALGORITHM, beta, FILTER);
    case DNN_CONVOLVE_BACKWARD_BIAS:
        return RUN(ConvolutionBackwardBias, alpha, TENSOR(Y), beta, TENSOR(BIAS));
    case DNN_CONVOLVE_AND_ACTIVATE:
        return RUN(ConvolutionBiasActivationForward, alpha, TENSOR(X), FILTER, ALGORITHM, beta,
                   TENSOR(Z), TENSOR(BIAS), made->activation, TENSOR(Y));
    default:
        return CUDNN_STATUS_BAD_PARAM;
    }
}

/* An operand with no descriptor has had no span, so the library must not see it. */
static cudnnStatus_t check_operands(const struct dnn_work *work, void **operands)
{
    for (int i = 0; i < DNN_OPERANDS; i++) {
        if (!dnn_describes(work, i))
            operands[i] = NULL;
        if (!operands[i] && dnn_needs[work->routine].operands >> i & 1)
            return CUDNN_STATUS_BAD_PARAM;
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t dnn_compute(cudnnHandle_t handle, const struct dnn_work *work, void *x, void *y,
                          void *z, void *dx, void *dy, void *bias, void *scale, void *dscale,
                          void *dbias, void *mean, void *variance, void *saved_mean,
                          void *saved_variance, void *w, void *theta, void *grid, void *dgrid,
                          void *workspace, void *reserve, int was_accepted)
{
    (void)was_accepted;
    void *operands[DNN_OPERANDS] = {
        x,      y,     z,     dx,        dy,         bias,           scale,
        dscale, dbias, mean,  variance,  saved_mean, saved_variance, w,
        theta,  grid,  dgrid, workspace, reserve};
    struct dnn_descriptors made;
    cudnnStatus_t status = dnn_descriptors_make(&made, work);
    if (!status)
        status = check_operands(work, operands);
    return dnn_descriptors_finish(&made, status ? status : run(handle, work, &made, operands));
}
