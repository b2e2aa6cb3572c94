/* The older calls' questions: how much room a routine needs, and which algorithm is best. */
#include "base/util.h"
#include "host/worker/cudnn/descriptors.h"

#define SHAPE(name) made->tensors[DNN_##name]
#define ASK(function, ...) DNN_HOST(cudnn##function, handle, __VA_ARGS__)
#define FORWARD SHAPE(X), made->filter, made->convolution, SHAPE(Y)
#define BACKWARD_DATA made->filter, SHAPE(Y), made->convolution, SHAPE(X)
#define BACKWARD_FILTER SHAPE(X), SHAPE(Y), made->convolution, made->filter

/* The three have the same members. */
struct results {
    int wanted, count;
    union {
        cudnnConvolutionFwdAlgoPerf_t forward[DNN_MOST_CHOICES];
        cudnnConvolutionBwdDataAlgoPerf_t data[DNN_MOST_CHOICES];
        cudnnConvolutionBwdFilterAlgoPerf_t filter[DNN_MOST_CHOICES];
    };
};

#define RESULTS(direction) results->wanted, &results->count, results->direction

static cudnnStatus_t measure(cudnnHandle_t handle, const struct dnn_work *work,
                             const struct dnn_descriptors *made, size_t *size)
{
    uint32_t mode = work->mode, variant = work->variant;
    switch (work->routine) {
    case DNN_CONVOLVE:
        return ASK(GetConvolutionForwardWorkspaceSize, FORWARD, variant, size);
    case DNN_CONVOLVE_BACKWARD_DATA:
        return ASK(GetConvolutionBackwardDataWorkspaceSize, BACKWARD_DATA, variant, size);
    case DNN_CONVOLVE_BACKWARD_FILTER:
        return ASK(GetConvolutionBackwardFilterWorkspaceSize, BACKWARD_FILTER, variant, size);
    case DNN_NORM_TRAINING_EX:
        return ASK(GetBatchNormalizationForwardTrainingExWorkspaceSize, mode, variant, SHAPE(X),
                   SHAPE(Z), SHAPE(Y), SHAPE(BIAS), made->activation, size);
    case DNN_NORM_BACKWARD_EX:
        return ASK(GetBatchNormalizationBackwardExWorkspaceSize, mode, variant, SHAPE(X), SHAPE(Y),
                   SHAPE(DY), SHAPE(Z), SHAPE(DX), SHAPE(BIAS), made->activation, size);
    case DNN_NORM_RESERVE:
        return ASK(GetBatchNormalizationTrainingExReserveSpaceSize, mode, variant, made->activation,
                   SHAPE(X), size);
    case DNN_REDUCE:
        return ASK(GetReductionWorkspaceSize, made->reduction, SHAPE(X), SHAPE(Y), size);
    case DNN_REDUCE_INDICES:
        return ASK(GetReductionIndicesSize, made->reduction, SHAPE(X), SHAPE(Y), size);
    default:
        return CUDNN_STATUS_BAD_PARAM;
    }
}

cudnnStatus_t dnn_measure(cudnnHandle_t handle, const struct dnn_work *work, size_t *size)
{
    struct dnn_descriptors made;
    cudnnStatus_t status = dnn_descriptors_make(&made, work);
    return dnn_descriptors_finish(&made, status ? status : measure(handle, work, &made, size));
}

cudnnStatus_t dnn_count_algorithms(cudnnHandle_t handle, unsigned routine, int *count)
{
    switch (routine) {
    case DNN_CONVOLVE:
        return ASK(GetConvolutionForwardAlgorithmMaxCount, count);
    case DNN_CONVOLVE_BACKWARD_DATA:
        return ASK(GetConvolutionBackwardDataAlgorithmMaxCount, count);
    case DNN_CONVOLVE_BACKWARD_FILTER:
        return ASK(GetConvolutionBackwardFilterAlgorithmMaxCount, count);
    default:
        return CUDNN_STATUS_BAD_PARAM;
    }
}

static cudnnStatus_t begin(struct dnn_descriptors *made, const struct dnn_work *work, int wanted)
{
    cudnnStatus_t status = dnn_descriptors_make(made, work);
    return wanted <= 0 || wanted > DNN_MOST_CHOICES ? CUDNN_STATUS_BAD_PARAM : status;
}

static void give(struct dnn_choices *choices, const struct results *results)
{
    choices->count = min_u64(results->count, results->wanted);
    for (size_t i = 0; i < choices->count; i++) {
        const cudnnConvolutionFwdAlgoPerf_t *each = &results->forward[i];
        choices->best_first[i] = (struct dnn_choice){
            each->memory, each->algo, each->status, each->determinism, each->mathType, each->time};
    }
}

static cudnnStatus_t rank(cudnnHandle_t handle, const struct dnn_work *work,
                          const struct dnn_descriptors *made, struct results *results)
{
    switch (work->routine) {
    case DNN_CONVOLVE:
        return ASK(GetConvolutionForwardAlgorithm_v7, FORWARD, RESULTS(forward));
    case DNN_CONVOLVE_BACKWARD_DATA:
        return ASK(GetConvolutionBackwardDataAlgorithm_v7, BACKWARD_DATA, RESULTS(data));
    case DNN_CONVOLVE_BACKWARD_FILTER:
        return ASK(GetConvolutionBackwardFilterAlgorithm_v7, BACKWARD_FILTER, RESULTS(filter));
    default:
        return CUDNN_STATUS_BAD_PARAM;
    }
}

cudnnStatus_t dnn_rank_algorithms(cudnnHandle_t handle, const struct dnn_work *work, int wanted,
                                  struct dnn_choices *choices)
{
    struct dnn_descriptors made;
    struct results results = {.wanted = wanted};
    cudnnStatus_t status = begin(&made, work, wanted);
    if (!status)
        status = rank(handle, work, &made, &results);
    if (!status)
        give(choices, &results);
    return dnn_descriptors_finish(&made, status);
}

static cudnnStatus_t try_each(cudnnHandle_t handle, const struct dnn_work *work,
                              const struct dnn_descriptors *made, void *x, void *w, void *y,
                              void *workspace, struct results *results)
{
    size_t size = workspace ? work->workspace_size : 0;
    switch (work->routine) {
    case DNN_CONVOLVE:
        return ASK(FindConvolutionForwardAlgorithmEx, SHAPE(X), x, made->filter, w,
                   made->convolution, SHAPE(Y), y, RESULTS(forward), workspace, size);
    case DNN_CONVOLVE_BACKWARD_DATA:
        return ASK(FindConvolutionBackwardDataAlgorithmEx, made->filter, w, SHAPE(Y), y,
                   made->convolution, SHAPE(X), x, RESULTS(data), workspace, size);
    case DNN_CONVOLVE_BACKWARD_FILTER:
        return ASK(FindConvolutionBackwardFilterAlgorithmEx, SHAPE(X), x, SHAPE(Y), y,
                   made->convolution, made->filter, w, RESULTS(filter), workspace, size);
    default:
        return CUDNN_STATUS_BAD_PARAM;
    }
}

cudnnStatus_t dnn_time_algorithms(cudnnHandle_t handle, const struct dnn_work *work, void *x,
                                  void *w, void *y, void *workspace, int wanted,
                                  struct dnn_choices *choices)
{
    if (!x || !w || !y)
        return CUDNN_STATUS_BAD_PARAM;
    struct dnn_descriptors made;
    struct results results = {.wanted = wanted};
    cudnnStatus_t status = begin(&made, work, wanted);
    if (!status)
        status = try_each(handle, work, &made, x, w, y, workspace, &results);
    if (!status)
        give(choices, &results);
    return dnn_descriptors_finish(&made, status);
}
