#include "guest/cudnn/algorithms.h"

#include "forwarders.h"
#include "guest/cudnn/descriptors.h"
#include "guest/extension.h"

cudnnStatus_t dnn_algorithms_count(cudnnHandle_t handle, int *count,
                                   const struct dnn_request *request)
{
    return dnn_request_conclude(request,
                                forward_dnn_count_algorithms(handle, request->routine, count));
}

static cudnnStatus_t begin(const struct dnn_request *request, struct dnn_work *work, int *wanted,
                           const int *count, const void *results)
{
    if (*wanted <= 0 || !count || !results)
        return dnn_out_of_range();
    *wanted = (int)min_u64(*wanted, DNN_MOST_CHOICES);
    return dnn_request_gather(request, work);
}

static void give(const struct dnn_choices *choices, int wanted, int *count, void *results)
{
    *count = (int)min_u64(choices->count, wanted);
    for (int i = 0; i < *count; i++) {
        const struct dnn_choice *each = &choices->best_first[i];
        cudnnConvolutionFwdAlgoPerf_t result = {each->algorithm,   each->status,
                                                (float)each->time, each->memory,
                                                each->determinism, .mathType = each->math};
        memcpy((char *)results + i * sizeof result, &result, sizeof result);
    }
}

cudnnStatus_t dnn_algorithms_rank(cudnnHandle_t handle, int wanted, int *count, void *results,
                                  const struct dnn_request *request)
{
    struct dnn_work work = {0};
    struct dnn_choices choices;
    cudnnStatus_t status = begin(request, &work, &wanted, count, results);
    if (status)
        return status;
    status = forward_dnn_rank_algorithms(handle, &work, wanted, &choices);
    if (!status)
        give(&choices, wanted, count, results);
    return dnn_request_conclude(request, status);
}

/* The library waits for the stream, during which the worker could serve nothing that it awaits. */
static cudnnStatus_t empty_stream(cudnnHandle_t handle)
{
    cudaStream_t stream;
    uint64_t context;
    cudnnStatus_t status = forward_cudnnGetStream(handle, &stream);
    if (!status && (extension()->need_context(&context) || cuStreamSynchronize(stream)))
        return dnn_refuse(CUDNN_STATUS_EXECUTION_FAILED_CUDART, "waiting for the stream failed");
    return status;
}

cudnnStatus_t dnn_algorithms_time(cudnnHandle_t handle, int wanted, int *count, void *results,
                                  const struct dnn_request *request)
{
    struct dnn_work work = {0};
    struct dnn_choices choices;
    cudnnStatus_t status = begin(request, &work, &wanted, count, results);
    if (!status)
        status = empty_stream(handle);
    if (status)
        return status;
    status = forward_dnn_time_algorithms(handle, &work, ADDRESS(request, X), ADDRESS(request, W),
                                         ADDRESS(request, Y), ADDRESS(request, WORKSPACE), wanted,
                                         &choices);
    if (!status)
        give(&choices, wanted, count, results);
    return dnn_request_conclude(request, status);
}

static bool allocate(struct dnn_request *request, int operand, size_t size)
{
    CUdeviceptr address = 0;
    bool has_room = cuMemAlloc(&address, size) == CUDA_SUCCESS;
    request->operands[operand].address = has_room ? (void *)address : NULL;
    return has_room;
}

/* For the hungriest algorithm for which there is room. */
static void allocate_workspace(struct dnn_request *request, const struct dnn_choices *choices)
{
    for (size_t too_much = SIZE_MAX, size;; too_much = size) {
        size = 0;
        for (size_t i = 0; i < min_u64(choices->count, DNN_MOST_CHOICES); i++)
            if (!choices->best_first[i].status && choices->best_first[i].memory < too_much)
                size = max_u64(size, choices->best_first[i].memory);
        request->workspace_size = size;
        if (!size || allocate(request, DNN_WORKSPACE, size))
            return;
    }
}

cudnnStatus_t dnn_algorithms_time_in_own_memory(cudnnHandle_t handle, int wanted, int *count,
                                                void *results, struct dnn_request *request)
{
    static const int operands[] = {DNN_X, DNN_W, DNN_Y};
    struct dnn_work work = {0};
    struct dnn_choices choices;
    cudnnStatus_t status = begin(request, &work, &wanted, count, results);
    if (!status)
        status = dnn_request_conclude(
            request, forward_dnn_rank_algorithms(handle, &work, DNN_MOST_CHOICES, &choices));
    if (!status)
        status = empty_stream(handle);
    for (size_t i = 0; i < COUNT_OF(operands) && !status; i++)
        if (!allocate(request, operands[i], dnn_operand_bytes(&work, operands[i]).end))
            status = CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    if (!status) {
        allocate_workspace(request, &choices);
        status = dnn_algorithms_time(handle, wanted, count, results, request);
    }
    for (int i = 0; i < DNN_OPERANDS; i++)
        if (request->operands[i].address)
            cuMemFree((CUdeviceptr)request->operands[i].address);
    return status;
}
