/* CTC losses. The workspace's size is held to what the library asks for. */
#include <stdlib.h>

#include "generated/api/cudnn/host.h"
#include "host/worker/cudnn/library.h"
#include "host/worker/cudnn/tensor.h"
#include "host/worker/driver/backend.h"
#include "protocol/description.h"

enum {
    /* Of a batch, were each label as long as the longest. With this, no size can wrap. */
    MOST_LETTERS = 1 << 24,
    MOST_GIVEN_SEQUENCES = MOST_HOST_BYTES / (2 * sizeof(int)),
};

struct descriptors {
    cudnnCTCLossDescriptor_t loss;
    cudnnTensorDescriptor_t probabilities, gradients;
};

/* Passes the status through. */
static cudnnStatus_t finish(const struct descriptors *made, cudnnStatus_t status)
{
    if (made->loss)
        host_cudnn.cudnnDestroyCTCLossDescriptor(made->loss);
    dnn_tensor_destroy(made->probabilities);
    dnn_tensor_destroy(made->gradients);
    return dnn_noted(status);
}

static cudnnStatus_t check(const struct ctc_problem *problem, int longest_label)
{
    const struct dnn_tensor *input = &problem->probabilities, *gradients = &problem->gradients;
    const struct ctc_settings *settings = &problem->settings;
    if (input->rank != 3 || longest_label < 0 ||
        (uint32_t)settings->normalization > CUDNN_LOSS_NORMALIZATION_SOFTMAX ||
        (uint32_t)settings->unreachable > CUDNN_CTC_SKIP_OOB_GRADIENTS ||
        (gradients->rank &&
         (gradients->rank != 3 ||
          memcmp(gradients->dimensions, input->dimensions, sizeof input->dimensions) != 0)))
        return CUDNN_STATUS_BAD_PARAM;
    if ((uint32_t)problem->algorithm > CUDNN_CTC_LOSS_ALGO_NON_DETERMINISTIC ||
        input->type != settings->type || (gradients->rank && gradients->type != input->type) ||
        (wide)ctc_batch(problem) * longest_label > MOST_LETTERS ||
        dnn_tensor_reach(input).end > (int64_t)INT_MAX * dnn_element_size(input->type))
        return CUDNN_STATUS_NOT_SUPPORTED;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t make(struct descriptors *made, const struct ctc_problem *problem,
                          int longest_label)
{
    const struct ctc_settings *settings = &problem->settings;
    cudnnStatus_t status = check(problem, longest_label);
    if (!status)
        status = dnn_tensor_make(&problem->probabilities, &made->probabilities);
    if (!status && problem->gradients.rank)
        status = dnn_tensor_make(&problem->gradients, &made->gradients);
    if (!status)
        status = host_cudnn.cudnnCreateCTCLossDescriptor(&made->loss);
    if (status)
        return status;
    return host_cudnn.cudnnSetCTCLossDescriptor_v9(
        made->loss, settings->type, settings->normalization, settings->unreachable, longest_label);
}

static cudnnStatus_t measure(struct descriptors *made, cudnnHandle_t handle,
                             const struct ctc_problem *problem, size_t *size)
{
    cudnnStatus_t status = make(made, problem, problem->settings.longest_label);
    if (status)
        return status;
    return host_cudnn.cudnnGetCTCLossWorkspaceSize_v8(handle, problem->algorithm, made->loss,
                                                      made->probabilities, made->gradients, size);
}

cudnnStatus_t ctc_measure(cudnnHandle_t handle, const struct ctc_problem *problem, size_t *size)
{
    struct descriptors made = {0};
    return finish(&made, measure(&made, handle, problem, size));
}

cudnnStatus_t ctc_measure_given(cudnnHandle_t handle, const struct ctc_problem *problem,
                                int longest_label, int longest_input, size_t *size)
{
    struct descriptors made = {0};
    cudnnStatus_t status =
        longest_input < 0 ? CUDNN_STATUS_BAD_PARAM : make(&made, problem, longest_label);
    size_t batch = ctc_batch(problem);
    if (!status && batch > MOST_GIVEN_SEQUENCES)
        status = CUDNN_STATUS_NOT_SUPPORTED;
    if (status)
        return finish(&made, status);
    /* The labels, which come last, are never written, and so take no memory. */
    int *lengths = calloc(batch * (2 + longest_label) + 1, sizeof *lengths);
    if (!lengths)
        return finish(&made, CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
    for (size_t i = 0; i < batch; i++) {
        lengths[i] = longest_label;
        lengths[batch + i] = longest_input;
    }
    status = host_cudnn.cudnnGetCTCLossWorkspaceSize(handle, made.probabilities, made.gradients,
                                                     lengths + 2 * batch, lengths, lengths + batch,
                                                     problem->algorithm, made.loss, size);
    free(lengths);
    return finish(&made, status);
}

cudnnStatus_t ctc_loss(cudnnHandle_t handle, const struct ctc_problem *problem,
                       const void *probabilities, void *costs, void *gradients, void *workspace,
                       size_t workspace_size, const int *device_labels,
                       const int *device_label_lengths, const int *device_input_lengths,
                       int was_accepted)
{
    (void)was_accepted;
    struct descriptors made = {0};
    size_t needed = 0;
    cudnnStatus_t status = measure(&made, handle, problem, &needed);
    if (!status && workspace_size < needed)
        status = CUDNN_STATUS_BAD_PARAM;
    if (!status)
        status = host_cudnn.cudnnCTCLoss_v8(
            handle, problem->algorithm, made.loss, made.probabilities, probabilities, device_labels,
            device_label_lengths, device_input_lengths, costs, made.gradients,
            made.gradients ? gradients : NULL, workspace_size, workspace);
    return finish(&made, status);
}

/* The library uploads the labels, so a graph would read them from memory that has been freed. */
static bool may_be_captured(cudnnHandle_t handle)
{
    cudaStream_t stream;
    CUstreamCaptureStatus capture;
    return host_cudnn.cudnnGetStream(handle, &stream) ||
           backend.cuStreamIsCapturing(stream, &capture) ||
           capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

cudnnStatus_t ctc_loss_given(cudnnHandle_t handle, const struct ctc_problem *problem,
                             const void *probabilities, void *costs, void *gradients,
                             void *workspace, size_t workspace_size, int64_t label_count,
                             const int *labels, int batch, const int *label_lengths,
                             const int *input_lengths, int was_accepted)
{
    (void)was_accepted;
    struct ctc_lengths letters = ctc_lengths_of(label_lengths, batch);
    struct ctc_lengths steps = ctc_lengths_of(input_lengths, batch);
    if (batch != ctc_batch(problem) || letters.shortest < 0 || letters.total != label_count ||
        steps.shortest < 0 || steps.longest > ctc_steps(problem))
        return CUDNN_STATUS_BAD_PARAM;
    if (may_be_captured(handle))
        return CUDNN_STATUS_NOT_SUPPORTED;
    struct descriptors made = {0};
    size_t needed = 0;
    cudnnStatus_t status = make(&made, problem, letters.longest);
    if (!status)
        status = host_cudnn.cudnnGetCTCLossWorkspaceSize(handle, made.probabilities, made.gradients,
                                                         labels, label_lengths, input_lengths,
                                                         problem->algorithm, made.loss, &needed);
    if (!status && workspace_size < needed)
        status = CUDNN_STATUS_BAD_PARAM;
    if (!status)
        status = host_cudnn.cudnnCTCLoss(handle, made.probabilities, probabilities, labels,
                                         label_lengths, input_lengths, costs, made.gradients,
                                         made.gradients ? gradients : NULL, problem->algorithm,
                                         made.loss, workspace, workspace_size);
    return finish(&made, status);
}
