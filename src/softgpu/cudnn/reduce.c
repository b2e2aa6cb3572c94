/* Reduces a tensor along the dimensions in which the result has a size of 1. */
#include <math.h>

#include "softgpu/cudnn/work.h"

struct cudnnReduceTensorStruct {
    cudnnReduceTensorOp_t operation;
    bool drops_nan, gives_indices;
};

enum {
    INPUT,
    RESULT,
    INDICES
};

struct reduction {
    struct work work;
    struct cudnnReduceTensorStruct settings;

    /* Strides that lead from a place in the input to its result's, and to its index within that. */
    struct tensor results, indices;
};

PLAIN_DESCRIPTOR(ReduceTensor)

static bool chooses(cudnnReduceTensorOp_t operation)
{
    return operation >= CUDNN_REDUCE_TENSOR_MIN && operation <= CUDNN_REDUCE_TENSOR_AMAX;
}

cudnnStatus_t cudnnSetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t descriptor,
                                             cudnnReduceTensorOp_t operation,
                                             cudnnDataType_t compute, cudnnNanPropagation_t nan,
                                             cudnnReduceTensorIndices_t indices,
                                             cudnnIndicesType_t index_type)
{
    (void)compute;
    if (!descriptor || operation > CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS)
        return CUDNN_STATUS_BAD_PARAM;
    bool gives_indices = indices != CUDNN_REDUCE_TENSOR_NO_INDICES && chooses(operation);
    if (gives_indices && index_type != CUDNN_32BIT_INDICES)
        return CUDNN_STATUS_NOT_SUPPORTED;
    *descriptor =
        (struct cudnnReduceTensorStruct){operation, nan == CUDNN_NOT_PROPAGATE_NAN, gives_indices};
    return CUDNN_STATUS_SUCCESS;
}

static double term_of(cudnnReduceTensorOp_t operation, double value)
{
    if (operation == CUDNN_REDUCE_TENSOR_AMAX || operation == CUDNN_REDUCE_TENSOR_NORM1)
        return fabs(value);
    if (operation == CUDNN_REDUCE_TENSOR_NORM2)
        return value * value;
    return operation == CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS && value == 0 ? 1 : value;
}

static bool is_better(const struct cudnnReduceTensorStruct *settings, double term, double best)
{
    if (isunordered(term, best))
        return isnan(settings->drops_nan ? best : term);
    return settings->operation == CUDNN_REDUCE_TENSOR_MIN ? term < best : term > best;
}

static void take(const struct cudnnReduceTensorStruct *settings, double *const values[],
                 uint64_t place, uint64_t index, double value)
{
    cudnnReduceTensorOp_t operation = settings->operation;
    double term = term_of(operation, value), *result = &values[RESULT][place];
    if (!index || (chooses(operation) && is_better(settings, term, *result))) {
        *result = term;
        if (values[INDICES])
            values[INDICES][place] = (double)index;
    } else if (operation == CUDNN_REDUCE_TENSOR_MUL ||
               operation == CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS) {
        *result *= term;
    } else if (!chooses(operation)) {
        *result += term;
    }
}

static bool reduce(const struct work *work, struct context *context, double *const values[])
{
    const struct reduction *reduction = (const struct reduction *)work;
    const struct tensor *results = &reduction->results, *indices = &reduction->indices;
    int last = results->rank - 1;
    const double *input = values[INPUT];
    for (uint64_t row = 0, rows = tensor_rows(results); row < rows && !context->stopped; row++) {
        uint64_t place = tensor_row_offset(results, row), index = tensor_row_offset(indices, row);
        for (int64_t i = 0; i < results->sizes[last]; i++)
            take(&reduction->settings, values, place + i * results->strides[last],
                 index + i * indices->strides[last], *input++);
    }
    uint64_t count = tensor_count(&work->operands[RESULT].tensor, 0),
             terms = tensor_extent(indices);
    for (uint64_t i = 0; i < count; i++) {
        if (reduction->settings.operation == CUDNN_REDUCE_TENSOR_AVG)
            values[RESULT][i] /= (double)terms;
        if (reduction->settings.operation == CUDNN_REDUCE_TENSOR_NORM2)
            values[RESULT][i] = sqrt(values[RESULT][i]);
    }
    return true;
}

static bool lay_out(struct reduction *reduction, const struct tensor *input,
                    const struct tensor *result)
{
    reduction->results = *result;
    reduction->indices = *input;
    for (int i = 0; i < input->rank; i++)
        if (result->sizes[i] > 1)
            reduction->indices.sizes[i] = 1;
    tensor_pack(&reduction->results, CUDNN_TENSOR_NCHW);
    tensor_pack(&reduction->indices, CUDNN_TENSOR_NCHW);
    return tensor_broadcast(&reduction->results, input) &&
           tensor_broadcast(&reduction->indices, input);
}

cudnnStatus_t cudnnGetReductionIndicesSize(cudnnHandle_t handle,
                                           cudnnReduceTensorDescriptor_t descriptor,
                                           cudnnTensorDescriptor_t a, cudnnTensorDescriptor_t c,
                                           size_t *size)
{
    struct reduction reduction;
    if (!handle || !descriptor || !a || !c || !size || !lay_out(&reduction, &a->tensor, &c->tensor))
        return CUDNN_STATUS_BAD_PARAM;
    *size = descriptor->gives_indices ? tensor_count(&c->tensor, 0) * sizeof(uint32_t) : 0;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetReductionWorkspaceSize(cudnnHandle_t handle,
                                             cudnnReduceTensorDescriptor_t descriptor,
                                             cudnnTensorDescriptor_t a, cudnnTensorDescriptor_t c,
                                             size_t *size)
{
    cudnnStatus_t status = cudnnGetReductionIndicesSize(handle, descriptor, a, c, size);
    if (!status)
        *size = 0;
    return status;
}

cudnnStatus_t cudnnReduceTensor(cudnnHandle_t handle, cudnnReduceTensorDescriptor_t descriptor,
                                void *indices, size_t indices_size, void *workspace,
                                size_t workspace_size, const void *alpha,
                                cudnnTensorDescriptor_t a_shape, const void *a, const void *beta,
                                cudnnTensorDescriptor_t c_shape, void *c)
{
    (void)workspace, (void)workspace_size;
    size_t needed;
    if (cudnnGetReductionIndicesSize(handle, descriptor, a_shape, c_shape, &needed) ||
        indices_size < needed)
        return CUDNN_STATUS_BAD_PARAM;
    struct reduction reduction = {.work.compute = reduce, .settings = *descriptor};
    lay_out(&reduction, &a_shape->tensor, &c_shape->tensor);
    struct work_operand *operands = reduction.work.operands;
    operands[INPUT] = work_input(a_shape->tensor, a);
    operands[RESULT] = work_scaled(c_shape->tensor, c, alpha, beta);
    if (needed)
        operands[INDICES] = work_output(
            tensor_run(CUDNN_DATA_INT32, (int64_t)(needed / sizeof(uint32_t))), indices, 1, 0);
    return work_submit(handle, &reduction.work, sizeof reduction);
}

cudnnStatus_t cudnnConvolutionBackwardBias(cudnnHandle_t handle, const void *alpha,
                                           cudnnTensorDescriptor_t dy_shape, const void *dy,
                                           const void *beta, cudnnTensorDescriptor_t bias_shape,
                                           void *dbias)
{
    if (!dy_shape || !bias_shape || bias_shape->tensor.sizes[1] != dy_shape->tensor.sizes[1] ||
        tensor_count(&bias_shape->tensor, 0) != (uint64_t)bias_shape->tensor.sizes[1])
        return CUDNN_STATUS_BAD_PARAM;
    struct cudnnReduceTensorStruct sum = {.operation = CUDNN_REDUCE_TENSOR_ADD};
    return cudnnReduceTensor(handle, &sum, NULL, 0, NULL, 0, alpha, dy_shape, dy, beta, bias_shape,
                             dbias);
}
