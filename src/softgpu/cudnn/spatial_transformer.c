/* Affine grids and bilinear sampling. A grid's -1 and 1 are the centres of the outermost pixels. */
#include <math.h>

#include "softgpu/cudnn/work.h"

struct cudnnSpatialTransformerStruct {
    struct tensor output;
};

PLAIN_DESCRIPTOR(SpatialTransformer)

cudnnStatus_t cudnnSetSpatialTransformerNdDescriptor(cudnnSpatialTransformerDescriptor_t descriptor,
                                                     cudnnSamplerType_t sampler,
                                                     cudnnDataType_t type, int rank,
                                                     const int sizes[])
{
    if (!descriptor || sampler != CUDNN_SAMPLER_BILINEAR)
        return CUDNN_STATUS_BAD_PARAM;
    struct cudnnTensorStruct output;
    cudnnStatus_t status =
        cudnnSetTensorNdDescriptorEx(&output, CUDNN_TENSOR_NCHW, type, rank, sizes);
    if (!status)
        descriptor->output = output.tensor;
    return status;
}

static struct tensor packed(struct tensor tensor)
{
    tensor_pack(&tensor, CUDNN_TENSOR_NCHW);
    return tensor;
}

static struct tensor grid_for(const struct tensor *y)
{
    return packed((struct tensor){y->type, 4, {y->sizes[0], y->sizes[2], y->sizes[3], 2}, {0}});
}

enum {
    GRID,
    THETA,
    X,
    Y,
    DX,
    DGRID
};
enum {
    THETA_COLUMNS = 3
};

static double centre_of(int64_t pixel, int64_t count)
{
    return count > 1 ? 2 * (double)pixel / (double)(count - 1) - 1 : 0;
}

/* The grid is linear in theta, so one walk computes it, or theta's gradient from its own. */
static bool relate(const struct work *work, struct context *context, double *const values[])
{
    const int64_t *sizes = work->operands[GRID].tensor.sizes;
    bool is_gradient = work->operands[THETA].is_written;
    int64_t height = sizes[1], width = sizes[2];
    for (int64_t i = 0; i < sizes[0] * height * width * 2 && !context->stopped; i++) {
        int64_t pixel = i / 2, image = pixel / (height * width);
        double point[] = {centre_of(pixel % width, width),
                          centre_of(pixel / width % height, height), 1};
        double *row = values[THETA] + (image * 2 + i % 2) * THETA_COLUMNS;
        for (int k = 0; k < THETA_COLUMNS; k++) {
            if (is_gradient)
                row[k] += values[GRID][i] * point[k];
            else
                values[GRID][i] += row[k] * point[k];
        }
    }
    return true;
}

static cudnnStatus_t submit_grid(cudnnHandle_t handle,
                                 cudnnSpatialTransformerDescriptor_t descriptor, const void *from,
                                 void *to, bool is_gradient)
{
    if (!descriptor || descriptor->output.rank != 4)
        return CUDNN_STATUS_BAD_PARAM;
    struct tensor grid = grid_for(&descriptor->output);
    struct tensor theta = tensor_run(grid.type, grid.sizes[0] * 2 * THETA_COLUMNS);
    struct work work = {.compute = relate};
    work.operands[GRID] = is_gradient ? work_input(grid, from) : work_output(grid, to, 1, 0);
    work.operands[THETA] = is_gradient ? work_output(theta, to, 1, 0) : work_input(theta, from);
    return work_submit(handle, &work, sizeof work);
}

cudnnStatus_t cudnnSpatialTfGridGeneratorForward(cudnnHandle_t handle,
                                                 cudnnSpatialTransformerDescriptor_t descriptor,
                                                 const void *theta, void *grid)
{
    return submit_grid(handle, descriptor, theta, grid, false);
}

cudnnStatus_t cudnnSpatialTfGridGeneratorBackward(cudnnHandle_t handle,
                                                  cudnnSpatialTransformerDescriptor_t descriptor,
                                                  const void *dgrid, void *dtheta)
{
    return submit_grid(handle, descriptor, dgrid, dtheta, true);
}

/* Adds to y what one of the four pixels around a point gives it, or else to the gradients. */
static void sample_corner(const struct work *work, double *const values[], int64_t point,
                          int corner)
{
    const int64_t *x_sizes = work->operands[X].tensor.sizes;
    int64_t channels = x_sizes[1], points = (int64_t)tensor_count(&work->operands[Y].tensor, 2);
    int64_t pixel[2];
    double weights[2], slopes[2];
    for (int axis = 0; axis < 2; axis++) {
        bool is_after = corner >> axis & 1;
        double last = (double)(x_sizes[3 - axis] - 1);
        double place = (values[GRID][2 * point + axis] + 1) * last / 2;
        double nearby = floor(place) + is_after;
        if (!(nearby >= 0 && nearby <= last))
            return;
        pixel[axis] = (int64_t)nearby;
        weights[axis] = 1 - fabs(place - nearby);
        slopes[axis] = (is_after ? last : -last) / 2;
    }
    for (int64_t channel = 0; channel < channels; channel++) {
        int64_t plane = point / points * channels + channel;
        int64_t source = (plane * x_sizes[2] + pixel[1]) * x_sizes[3] + pixel[0];
        double *y = &values[Y][plane * points + point % points];
        if (!values[DX]) {
            *y += weights[0] * weights[1] * values[X][source];
            continue;
        }
        values[DX][source] += weights[0] * weights[1] * *y;
        for (int axis = 0; axis < 2; axis++)
            values[DGRID][2 * point + axis] +=
                slopes[axis] * weights[!axis] * values[X][source] * *y;
    }
}

static bool sample(const struct work *work, struct context *context, double *const values[])
{
    int64_t points = (int64_t)tensor_rows(&work->operands[GRID].tensor);
    for (int64_t point = 0; point < points && !context->stopped; point++)
        for (int corner = 0; corner < 4; corner++)
            sample_corner(work, values, point, corner);
    return true;
}

static cudnnStatus_t submit_sampling(cudnnHandle_t handle,
                                     cudnnSpatialTransformerDescriptor_t descriptor,
                                     const void *grid, struct work *work)
{
    const struct tensor *x = &work->operands[X].tensor, *y = &work->operands[Y].tensor;
    if (!descriptor || x->rank != 4 || y->rank != 4 || x->sizes[0] != y->sizes[0] ||
        x->sizes[1] != y->sizes[1] || x->type != y->type)
        return CUDNN_STATUS_BAD_PARAM;
    work->compute = sample;
    work->operands[GRID] = work_input(grid_for(y), grid);
    return work_submit(handle, work, sizeof *work);
}

cudnnStatus_t cudnnSpatialTfSamplerForward(cudnnHandle_t handle,
                                           cudnnSpatialTransformerDescriptor_t descriptor,
                                           const void *alpha, cudnnTensorDescriptor_t x_shape,
                                           const void *x, const void *grid, const void *beta,
                                           cudnnTensorDescriptor_t y_shape, void *y)
{
    struct work work = {.operands = {[X] = work_input(TENSOR_OF(x_shape), x),
                                     [Y] = work_scaled(TENSOR_OF(y_shape), y, alpha, beta)}};
    return submit_sampling(handle, descriptor, grid, &work);
}

cudnnStatus_t
cudnnSpatialTfSamplerBackward(cudnnHandle_t handle, cudnnSpatialTransformerDescriptor_t descriptor,
                              const void *alpha, cudnnTensorDescriptor_t x_shape, const void *x,
                              const void *beta, cudnnTensorDescriptor_t dx_shape, void *dx,
                              const void *grid_alpha, cudnnTensorDescriptor_t dy_shape,
                              const void *dy, const void *grid, const void *grid_beta, void *dgrid)
{
    if (!x_shape || !dx_shape || !dy_shape || !tensors_match(&x_shape->tensor, &dx_shape->tensor))
        return CUDNN_STATUS_BAD_PARAM;
    struct work work = {
        .operands = {
            [X] = work_input(x_shape->tensor, x),
            [Y] = work_input(dy_shape->tensor, dy),
            [DX] = work_scaled(dx_shape->tensor, dx, alpha, beta),
            [DGRID] = work_scaled(grid_for(&dy_shape->tensor), dgrid, grid_alpha, grid_beta),
        }};
    return submit_sampling(handle, descriptor, grid, &work);
}
