/* Spatial transformers: the grid generator, and the sampler. */
#include "forwarders.h"
#include "guest/cudnn/descriptors.h"
#include "guest/cudnn/request.h"

cudnnStatus_t
bare_cudnnCreateSpatialTransformerDescriptor(cudnnSpatialTransformerDescriptor_t *made)
{
    return DNN_CREATE(made, DNN_TRANSFORMER, dnn_transformer, 0);
}

cudnnStatus_t
bare_cudnnDestroySpatialTransformerDescriptor(cudnnSpatialTransformerDescriptor_t handle)
{
    return dnn_descriptor_destroy(handle, DNN_TAG(DNN_TRANSFORMER));
}

cudnnStatus_t
bare_cudnnSetSpatialTransformerNdDescriptor(cudnnSpatialTransformerDescriptor_t handle,
                                            cudnnSamplerType_t sampler, cudnnDataType_t type,
                                            int rank, const int dimensions[])
{
    struct dnn_transformer *held = dnn_contents(handle, DNN_TRANSFORMER);
    if (!held || sampler != CUDNN_SAMPLER_BILINEAR || !dnn_is_real(type) || !dimensions)
        return dnn_out_of_range();
    /* Any rank is taken here, and only 4 where it is used. */
    *held = (struct dnn_transformer){.type = type, .rank = rank};
    dnn_give_first(held->dimensions, dimensions, rank, 4);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t
bare_cudnnSpatialTfGridGeneratorForward(cudnnHandle_t handle,
                                        cudnnSpatialTransformerDescriptor_t transformer,
                                        const void *theta, void *grid)
{
    return dnn_request_submit(handle, DNN_REQUEST(DNN_MAKE_GRID,
                                                  .descriptors[DNN_TRANSFORMER] = transformer,
                                                  .operands = {AT(THETA, theta), AT(GRID, grid)}));
}

cudnnStatus_t
bare_cudnnSpatialTfGridGeneratorBackward(cudnnHandle_t handle,
                                         cudnnSpatialTransformerDescriptor_t transformer,
                                         const void *dgrid, void *dtheta)
{
    return dnn_request_submit(
        handle, DNN_REQUEST(DNN_MAKE_GRID_BACKWARD, .descriptors[DNN_TRANSFORMER] = transformer,
                            .operands = {AT(THETA, dtheta), AT(DGRID, dgrid)}));
}

cudnnStatus_t bare_cudnnSpatialTfSamplerForward(cudnnHandle_t handle,
                                                cudnnSpatialTransformerDescriptor_t transformer,
                                                const void *alpha, cudnnTensorDescriptor_t x_shape,
                                                const void *x, const void *grid, const void *beta,
                                                cudnnTensorDescriptor_t y_shape, void *y)
{
    return dnn_request_submit(
        handle, DNN_REQUEST(DNN_SAMPLE, .scalars = {alpha, beta},
                            .descriptors[DNN_TRANSFORMER] = transformer,
                            .operands = {TENSOR(X, x), TENSOR(Y, y), AT(GRID, grid)}));
}

cudnnStatus_t bare_cudnnSpatialTfSamplerBackward(
    cudnnHandle_t handle, cudnnSpatialTransformerDescriptor_t transformer, const void *alpha,
    cudnnTensorDescriptor_t x_shape, const void *x, const void *beta,
    cudnnTensorDescriptor_t dx_shape, void *dx, const void *grid_alpha,
    cudnnTensorDescriptor_t dy_shape, const void *dy, const void *grid, const void *grid_beta,
    void *dgrid)
{
    return dnn_request_submit(
        handle, DNN_REQUEST(DNN_SAMPLE_BACKWARD, .scalars = {alpha, beta, grid_alpha, grid_beta},
                            .descriptors[DNN_TRANSFORMER] = transformer,
                            .operands = {TENSOR(X, x), TENSOR(DX, dx), TENSOR(DY, dy),
                                         AT(GRID, grid), AT(DGRID, dgrid)}));
}
