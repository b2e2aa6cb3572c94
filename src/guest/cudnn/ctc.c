/*
 * A CTC loss is one message, which brings its descriptors. What depends on the labels is checked
 * here, so that other labels need not wait for the host's status.
 */
#include <cuda.h>

#include "forwarders.h"
#include "guest/cudnn/circumstances.h"
#include "guest/cudnn/library.h"
#include "guest/cudnn/tensor.h"

#define CTC_TAG DESCRIPTOR_TAG('d', 'r', 4)

struct cudnnCTCLossStruct {
    uint64_t tag;
    struct ctc_settings settings;
};

cudnnStatus_t bare_cudnnCreateCTCLossDescriptor(cudnnCTCLossDescriptor_t *made)
{
    return dnn_descriptor_create(made, CTC_TAG, sizeof **made);
}

cudnnStatus_t bare_cudnnDestroyCTCLossDescriptor(cudnnCTCLossDescriptor_t loss)
{
    return dnn_descriptor_destroy(loss, CTC_TAG);
}

cudnnStatus_t bare_cudnnSetCTCLossDescriptor_v9(cudnnCTCLossDescriptor_t loss, cudnnDataType_t type,
                                                cudnnLossNormalizationMode_t normalization,
                                                cudnnCTCGradMode_t unreachable, int longest_label)
{
    if (!descriptor_of(loss, CTC_TAG))
        return CUDNN_STATUS_BAD_PARAM;
    if (type != CUDNN_DATA_FLOAT && type != CUDNN_DATA_DOUBLE)
        return dnn_refuse(CUDNN_STATUS_NOT_SUPPORTED, "a CTC loss takes only floats and doubles");
    loss->settings = (struct ctc_settings){type, normalization, unreachable, longest_label};
    return CUDNN_STATUS_SUCCESS;
}

/* The older calls give the same modes other names. */
cudnnStatus_t bare_cudnnSetCTCLossDescriptor_v8(cudnnCTCLossDescriptor_t loss, cudnnDataType_t type,
                                                cudnnLossNormalizationMode_t normalization,
                                                cudnnNanPropagation_t nans, int longest_label)
{
    return bare_cudnnSetCTCLossDescriptor_v9(loss, type, normalization, (cudnnCTCGradMode_t)nans,
                                             longest_label);
}

cudnnStatus_t bare_cudnnSetCTCLossDescriptorEx(cudnnCTCLossDescriptor_t loss, cudnnDataType_t type,
                                               cudnnLossNormalizationMode_t normalization,
                                               cudnnNanPropagation_t nans)
{
    return bare_cudnnSetCTCLossDescriptor_v8(loss, type, normalization, nans, 0);
}

cudnnStatus_t bare_cudnnSetCTCLossDescriptor(cudnnCTCLossDescriptor_t loss, cudnnDataType_t type)
{
    return bare_cudnnSetCTCLossDescriptorEx(loss, type, CUDNN_LOSS_NORMALIZATION_NONE,
                                            CUDNN_NOT_PROPAGATE_NAN);
}

cudnnStatus_t bare_cudnnGetCTCLossDescriptor_v9(cudnnCTCLossDescriptor_t loss,
                                                cudnnDataType_t *type,
                                                cudnnLossNormalizationMode_t *normalization,
                                                cudnnCTCGradMode_t *unreachable, int *longest_label)
{
    if (!descriptor_of(loss, CTC_TAG) || !type || !normalization || !unreachable || !longest_label)
        return CUDNN_STATUS_BAD_PARAM;
    *type = loss->settings.type;
    *normalization = loss->settings.normalization;
    *unreachable = loss->settings.unreachable;
    *longest_label = loss->settings.longest_label;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetCTCLossDescriptor_v8(cudnnCTCLossDescriptor_t loss,
                                                cudnnDataType_t *type,
                                                cudnnLossNormalizationMode_t *normalization,
                                                cudnnNanPropagation_t *nans, int *longest_label)
{
    cudnnCTCGradMode_t unreachable;
    cudnnStatus_t status = bare_cudnnGetCTCLossDescriptor_v9(
        loss, type, normalization, nans ? &unreachable : NULL, longest_label);
    if (!status)
        *nans = (cudnnNanPropagation_t)unreachable;
    return status;
}

cudnnStatus_t bare_cudnnGetCTCLossDescriptorEx(cudnnCTCLossDescriptor_t loss, cudnnDataType_t *type,
                                               cudnnLossNormalizationMode_t *normalization,
                                               cudnnNanPropagation_t *nans)
{
    return bare_cudnnGetCTCLossDescriptor_v8(loss, type, normalization, nans, &(int){0});
}

cudnnStatus_t bare_cudnnGetCTCLossDescriptor(cudnnCTCLossDescriptor_t loss, cudnnDataType_t *type)
{
    return bare_cudnnGetCTCLossDescriptorEx(loss, type, &(cudnnLossNormalizationMode_t){0},
                                            &(cudnnNanPropagation_t){0});
}

static bool gather(struct ctc_problem *problem, cudnnCTCLossAlgo_t algorithm,
                   cudnnCTCLossDescriptor_t loss, cudnnTensorDescriptor_t input,
                   cudnnTensorDescriptor_t output)
{
    const struct dnn_tensor *probabilities = dnn_tensor_of(input);
    const struct dnn_tensor *gradients = output ? dnn_tensor_of(output) : &(struct dnn_tensor){0};
    if (!descriptor_of(loss, CTC_TAG) || !probabilities || probabilities->rank != 3 || !gradients)
        return false;
    *problem = (struct ctc_problem){*probabilities, *gradients, loss->settings, algorithm};
    return true;
}

cudnnStatus_t bare_cudnnGetCTCLossWorkspaceSize_v8(cudnnHandle_t handle,
                                                   cudnnCTCLossAlgo_t algorithm,
                                                   cudnnCTCLossDescriptor_t loss,
                                                   cudnnTensorDescriptor_t input,
                                                   cudnnTensorDescriptor_t output, size_t *size)
{
    struct ctc_problem problem;
    return gather(&problem, algorithm, loss, input, output)
               ? forward_ctc_measure(handle, &problem, size)
               : CUDNN_STATUS_BAD_PARAM;
}

static cudnnStatus_t check_workspace(size_t size, size_t needed)
{
    return size < needed ? dnn_refuse(CUDNN_STATUS_BAD_PARAM, "the workspace is too small")
                         : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnCTCLoss_v8(cudnnHandle_t handle, cudnnCTCLossAlgo_t algorithm,
                                   cudnnCTCLossDescriptor_t loss, cudnnTensorDescriptor_t input,
                                   const void *probabilities, const int labels[],
                                   const int label_lengths[], const int input_lengths[],
                                   void *costs, cudnnTensorDescriptor_t output, void *gradients,
                                   size_t workspace_size, void *workspace)
{
    struct ctc_problem problem;
    size_t needed;
    if (!gather(&problem, algorithm, loss, input, output))
        return CUDNN_STATUS_BAD_PARAM;
    cudnnStatus_t status = forward_ctc_measure(handle, &problem, &needed);
    if (status || (status = check_workspace(workspace_size, needed)))
        return status;
    uint64_t hash = CIRCUMSTANCES(handle, problem, probabilities, costs, gradients, workspace,
                                  labels, label_lengths, input_lengths);
    return circumstances_note(
        hash, forward_ctc_loss(handle, &problem, probabilities, costs, gradients, workspace, needed,
                               labels, label_lengths, input_lengths, accepted_before(hash)));
}

/* Of a problem whose labels are given from the host. */
struct given {
    struct ctc_lengths labels, inputs;
    size_t workspace_size;
};

static cudnnStatus_t measure_given(cudnnHandle_t handle, const struct ctc_problem *problem,
                                   const int *label_lengths, const int *input_lengths,
                                   struct given *given)
{
    if (!label_lengths || !input_lengths)
        return CUDNN_STATUS_BAD_PARAM;
    given->labels = ctc_lengths_of(label_lengths, ctc_batch(problem));
    given->inputs = ctc_lengths_of(input_lengths, ctc_batch(problem));
    if (given->labels.shortest < 0 || given->inputs.shortest < 0)
        return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "a length is negative");
    return forward_ctc_measure_given(handle, problem, given->labels.longest, given->inputs.longest,
                                     &given->workspace_size);
}

cudnnStatus_t bare_cudnnGetCTCLossWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t input,
                                                cudnnTensorDescriptor_t output, const int *labels,
                                                const int *label_lengths, const int *input_lengths,
                                                cudnnCTCLossAlgo_t algorithm,
                                                cudnnCTCLossDescriptor_t loss, size_t *size)
{
    (void)labels;
    struct ctc_problem problem;
    struct given given;
    if (!size || !gather(&problem, algorithm, loss, input, output))
        return CUDNN_STATUS_BAD_PARAM;
    cudnnStatus_t status = measure_given(handle, &problem, label_lengths, input_lengths, &given);
    if (!status)
        *size = given.workspace_size;
    return status;
}

static bool is_capturing(cudnnHandle_t handle)
{
    cudaStream_t stream;
    CUstreamCaptureStatus capture;
    return !cudnnGetStream(handle, &stream) && !cuStreamIsCapturing(stream, &capture) &&
           capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

cudnnStatus_t bare_cudnnCTCLoss(cudnnHandle_t handle, cudnnTensorDescriptor_t input,
                                const void *probabilities, const int labels[],
                                const int label_lengths[], const int input_lengths[], void *costs,
                                cudnnTensorDescriptor_t output, void *gradients,
                                cudnnCTCLossAlgo_t algorithm, cudnnCTCLossDescriptor_t loss,
                                void *workspace, size_t workspace_size)
{
    struct ctc_problem problem;
    struct given given;
    if (!gather(&problem, algorithm, loss, input, output))
        return CUDNN_STATUS_BAD_PARAM;
    cudnnStatus_t status = measure_given(handle, &problem, label_lengths, input_lengths, &given);
    if (status || (status = check_workspace(workspace_size, given.workspace_size)))
        return status;
    if (given.inputs.longest > ctc_steps(&problem))
        return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "an input is longer than the probabilities");
    if (is_capturing(handle))
        return dnn_unsupported("capturing cudnnCTCLoss (unlike cudnnCTCLoss_v8)");
    uint64_t hash = CIRCUMSTANCES(handle, problem, probabilities, costs, gradients, workspace);
    return circumstances_note(
        hash, forward_ctc_loss_given(handle, &problem, probabilities, costs, gradients, workspace,
                                     given.workspace_size, given.labels.total, labels,
                                     ctc_batch(&problem), label_lengths, input_lengths,
                                     accepted_before(hash)));
}
