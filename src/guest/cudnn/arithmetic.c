/* Arithmetic on whole tensors, and reductions. */
#include "forwarders.h"
#include "guest/cudnn/descriptors.h"
#include "guest/cudnn/request.h"

cudnnStatus_t bare_cudnnAddTensor(cudnnHandle_t handle, const void *alpha,
                                  cudnnTensorDescriptor_t x_shape, const void *x, const void *beta,
                                  cudnnTensorDescriptor_t y_shape, void *y)
{
    return dnn_request_submit(handle, DNN_REQUEST(DNN_ADD, .scalars = {alpha, beta},
                                                  .operands = {TENSOR(X, x), TENSOR(Y, y)}));
}

cudnnStatus_t bare_cudnnTransformTensor(cudnnHandle_t handle, const void *alpha,
                                        cudnnTensorDescriptor_t x_shape, const void *x,
                                        const void *beta, cudnnTensorDescriptor_t y_shape, void *y)
{
    return dnn_request_submit(handle, DNN_REQUEST(DNN_TRANSFORM, .scalars = {alpha, beta},
                                                  .operands = {TENSOR(X, x), TENSOR(Y, y)}));
}

cudnnStatus_t bare_cudnnSetTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t y_shape, void *y,
                                  const void *value)
{
    return dnn_request_submit(handle,
                              DNN_REQUEST(DNN_SET, .scalars = {value}, .operands = {TENSOR(Y, y)}));
}

cudnnStatus_t bare_cudnnScaleTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t y_shape, void *y,
                                    const void *alpha)
{
    return dnn_request_submit(
        handle, DNN_REQUEST(DNN_MULTIPLY, .scalars = {alpha}, .operands = {TENSOR(Y, y)}));
}

cudnnStatus_t bare_cudnnCreateOpTensorDescriptor(cudnnOpTensorDescriptor_t *made)
{
    return DNN_CREATE(made, DNN_OPERATION, dnn_operation, 0);
}

cudnnStatus_t bare_cudnnDestroyOpTensorDescriptor(cudnnOpTensorDescriptor_t handle)
{
    return dnn_descriptor_destroy(handle, DNN_TAG(DNN_OPERATION));
}

cudnnStatus_t bare_cudnnSetOpTensorDescriptor(cudnnOpTensorDescriptor_t handle,
                                              cudnnOpTensorOp_t operation, cudnnDataType_t type,
                                              cudnnNanPropagation_t nans)
{
    struct dnn_operation *held = dnn_contents(handle, DNN_OPERATION);
    if (!held || operation > CUDNN_OP_TENSOR_NOT || nans > CUDNN_PROPAGATE_NAN ||
        !(dnn_is_real(type) || type == CUDNN_DATA_BFLOAT16))
        return dnn_out_of_range();
    *held = (struct dnn_operation){operation, type, nans};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetOpTensorDescriptor(cudnnOpTensorDescriptor_t handle,
                                              cudnnOpTensorOp_t *operation, cudnnDataType_t *type,
                                              cudnnNanPropagation_t *nans)
{
    const struct dnn_operation *held = dnn_contents(handle, DNN_OPERATION);
    if (!held || !operation || !type || !nans)
        return dnn_out_of_range();
    *operation = held->operation;
    *type = held->type;
    *nans = held->nans;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnOpTensor(cudnnHandle_t handle, cudnnOpTensorDescriptor_t operation,
                                 const void *alpha, cudnnTensorDescriptor_t x_shape, const void *x,
                                 const void *z_alpha, cudnnTensorDescriptor_t z_shape,
                                 const void *z, const void *beta, cudnnTensorDescriptor_t y_shape,
                                 void *y)
{
    return dnn_request_submit(handle,
                              DNN_REQUEST(DNN_OPERATE, .scalars = {alpha, beta, z_alpha},
                                          .descriptors[DNN_OPERATION] = operation,
                                          .operands = {TENSOR(X, x), TENSOR(Z, z), TENSOR(Y, y)}));
}

cudnnStatus_t bare_cudnnCreateReduceTensorDescriptor(cudnnReduceTensorDescriptor_t *made)
{
    return DNN_CREATE(made, DNN_REDUCTION, dnn_reduction, 0);
}

cudnnStatus_t bare_cudnnDestroyReduceTensorDescriptor(cudnnReduceTensorDescriptor_t handle)
{
    return dnn_descriptor_destroy(handle, DNN_TAG(DNN_REDUCTION));
}

cudnnStatus_t bare_cudnnSetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t handle,
                                                  cudnnReduceTensorOp_t operation,
                                                  cudnnDataType_t type, cudnnNanPropagation_t nans,
                                                  cudnnReduceTensorIndices_t indices,
                                                  cudnnIndicesType_t index_type)
{
    struct dnn_reduction *held = dnn_contents(handle, DNN_REDUCTION);
    if (!held || operation > CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS || !dnn_is_real(type) ||
        nans > CUDNN_PROPAGATE_NAN || indices > CUDNN_REDUCE_TENSOR_FLATTENED_INDICES ||
        index_type > CUDNN_8BIT_INDICES)
        return dnn_out_of_range();
    *held = (struct dnn_reduction){operation, type, nans, indices, index_type};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t handle,
                                                  cudnnReduceTensorOp_t *operation,
                                                  cudnnDataType_t *type,
                                                  cudnnNanPropagation_t *nans,
                                                  cudnnReduceTensorIndices_t *indices,
                                                  cudnnIndicesType_t *index_type)
{
    const struct dnn_reduction *held = dnn_contents(handle, DNN_REDUCTION);
    if (!held || !operation || !type || !nans || !indices || !index_type)
        return dnn_out_of_range();
    *operation = held->operation;
    *type = held->type;
    *nans = held->nans;
    *indices = held->indices;
    *index_type = held->index_type;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetReductionIndicesSize(cudnnHandle_t handle,
                                                cudnnReduceTensorDescriptor_t reduction,
                                                cudnnTensorDescriptor_t x_shape,
                                                cudnnTensorDescriptor_t y_shape, size_t *size)
{
    return dnn_request_measure(handle, size,
                               DNN_REQUEST(DNN_REDUCE_INDICES,
                                           .descriptors[DNN_REDUCTION] = reduction,
                                           .operands = {SHAPE(X, x), SHAPE(Y, y)}));
}

cudnnStatus_t bare_cudnnGetReductionWorkspaceSize(cudnnHandle_t handle,
                                                  cudnnReduceTensorDescriptor_t reduction,
                                                  cudnnTensorDescriptor_t x_shape,
                                                  cudnnTensorDescriptor_t y_shape, size_t *size)
{
    return dnn_request_measure(handle, size,
                               DNN_REQUEST(DNN_REDUCE, .descriptors[DNN_REDUCTION] = reduction,
                                           .operands = {SHAPE(X, x), SHAPE(Y, y)}));
}

cudnnStatus_t bare_cudnnReduceTensor(cudnnHandle_t handle, cudnnReduceTensorDescriptor_t reduction,
                                     void *indices, size_t indices_size, void *workspace,
                                     size_t workspace_size, const void *alpha,
                                     cudnnTensorDescriptor_t x_shape, const void *x,
                                     const void *beta, cudnnTensorDescriptor_t y_shape, void *y)
{
    return dnn_request_submit(
        handle,
        DNN_REQUEST(DNN_REDUCE, .scalars = {alpha, beta}, .descriptors[DNN_REDUCTION] = reduction,
                    .operands = {TENSOR(X, x), TENSOR(Y, y), AT(RESERVE, indices),
                                 AT(WORKSPACE, workspace)},
                    .reserve_size = indices_size, .workspace_size = workspace_size));
}
