/*
 * Recurrent networks. The core has confined each space by the size that the guest gave, so that
 * size is held to what the library asks for. The library passes lengths to its kernels as
 * arguments, and needs no copy of them on the device.
 */
#include "generated/api/cudnn/host.h"
#include "host/worker/cudnn/dropout.h"
#include "host/worker/cudnn/library.h"
#include "host/worker/cudnn/tensor.h"
#include "host/worker/libraries/arguments.h"

struct descriptors {
    cudnnDropoutDescriptor_t dropout;
    cudnnRNNDescriptor_t rnn;
    cudnnRNNDataDescriptor_t x, y;
    cudnnTensorDescriptor_t h, c;
};

/* Passes the status through. */
static cudnnStatus_t finish(const struct descriptors *made, cudnnStatus_t status)
{
    if (made->rnn)
        host_cudnn.cudnnDestroyRNNDescriptor(made->rnn);
    if (made->x)
        host_cudnn.cudnnDestroyRNNDataDescriptor(made->x);
    if (made->y)
        host_cudnn.cudnnDestroyRNNDataDescriptor(made->y);
    dropout_destroy(made->dropout);
    dnn_tensor_destroy(made->h);
    dnn_tensor_destroy(made->c);
    return dnn_noted(status);
}

static cudnnStatus_t make_network(struct descriptors *made, const struct rnn *rnn, wide tokens)
{
    cudnnStatus_t status = rnn_check(rnn);
    if (status)
        return status;
    if (!rnn_is_bounded(rnn, tokens) || rnn->algorithm == CUDNN_RNN_ALGO_PERSIST_DYNAMIC)
        return CUDNN_STATUS_NOT_SUPPORTED;
    status = host_cudnn.cudnnCreateRNNDescriptor(&made->rnn);
    if (!status)
        status = host_cudnn.cudnnSetRNNDescriptor_v8(
            made->rnn, rnn->algorithm, rnn->cell, rnn->bias, rnn->direction, rnn->input, rnn->type,
            rnn->precision, rnn->math, rnn->input_size, rnn->hidden_size, rnn->projected_size,
            rnn->layers, made->dropout, rnn->flags);
    if (!status && rnn->clip)
        status = host_cudnn.cudnnRNNSetClip_v9(made->rnn, CUDNN_RNN_CLIP_MINMAX, rnn->clip_low,
                                               rnn->clip_high);
    return status;
}

static cudnnStatus_t make_sequences(cudnnRNNDataDescriptor_t *made,
                                    const struct rnn_sequences *sequences, int batch,
                                    const int *lengths)
{
    uint64_t fill = sequences->fill;
    cudnnStatus_t status = batch == sequences->batch ? rnn_sequences_check(sequences, lengths)
                                                     : CUDNN_STATUS_BAD_PARAM;
    if (!status)
        status = host_cudnn.cudnnCreateRNNDataDescriptor(made);
    if (status)
        return status;
    return host_cudnn.cudnnSetRNNDataDescriptor(*made, sequences->type, sequences->layout,
                                                sequences->steps, batch, sequences->vector_size,
                                                lengths, sequences->has_fill ? &fill : NULL);
}

static cudnnStatus_t make_states(cudnnTensorDescriptor_t *made, const struct rnn *rnn, int batch,
                                 int vector_size)
{
    struct dnn_tensor tensor = {
        .type = rnn->type,
        .rank = 3,
        .dimensions = {rnn->layers * rnn_directions(rnn), batch, vector_size}};
    return dnn_tensor_pack(&tensor, CUDNN_TENSOR_NCHW) ? dnn_tensor_make(&tensor, made)
                                                       : CUDNN_STATUS_NOT_SUPPORTED;
}

cudnnStatus_t rnn_measure_weights(cudnnHandle_t handle, const struct rnn *rnn, size_t *size)
{
    struct descriptors made = {0};
    cudnnStatus_t status = make_network(&made, rnn, 0);
    if (!status)
        status = host_cudnn.cudnnGetRNNWeightSpaceSize(handle, made.rnn, size);
    return finish(&made, status);
}

static cudnnStatus_t read_weights(cudnnTensorDescriptor_t tensor, const void *address,
                                  struct rnn_weights *weights)
{
    cudnnDataType_t type;
    int rank, dimensions[3] = {0}, strides[3];
    if (!address)
        return CUDNN_STATUS_SUCCESS;
    cudnnStatus_t status =
        host_cudnn.cudnnGetTensorNdDescriptor(tensor, 3, &type, &rank, dimensions, strides);
    *weights = (struct rnn_weights){(uintptr_t)address - NOWHERE, dimensions[1], dimensions[2]};
    return status;
}

cudnnStatus_t rnn_find_weights(cudnnHandle_t handle, const struct rnn *rnn, int pass, int id,
                               struct rnn_weights *found)
{
    struct descriptors made = {0};
    void *matrix = NULL, *bias = NULL;
    cudnnStatus_t status = make_network(&made, rnn, 0);
    if (!status &&
        (pass < 0 || pass >= rnn->layers * rnn_directions(rnn) || id < 0 || id > RNN_PROJECTION))
        status = CUDNN_STATUS_BAD_PARAM;
    if (!status)
        status = host_cudnn.cudnnCreateTensorDescriptor(&made.h);
    if (!status)
        status = host_cudnn.cudnnCreateTensorDescriptor(&made.c);
    if (!status)
        status =
            host_cudnn.cudnnGetRNNWeightParams(handle, made.rnn, pass, SPAN_LIMIT, (void *)NOWHERE,
                                               id, made.h, &matrix, made.c, &bias);
    if (!status)
        status = read_weights(made.h, matrix, &found[0]);
    if (!status)
        status = read_weights(made.c, bias, &found[1]);
    return finish(&made, status);
}

static cudnnForwardMode_t mode_of(bool is_training)
{
    return is_training ? CUDNN_FWD_MODE_TRAINING : CUDNN_FWD_MODE_INFERENCE;
}

/* Makes the network, over the dropout that has been made, and its input. */
static cudnnStatus_t measure(struct descriptors *made, cudnnHandle_t handle, const struct rnn *rnn,
                             bool is_training, const struct rnn_sequences *x, int batch,
                             const int *lengths, struct rnn_sizes *sizes)
{
    cudnnStatus_t status = make_sequences(&made->x, x, batch, lengths);
    if (!status)
        status = make_network(made, rnn, (wide)x->steps * batch);
    if (status)
        return status;
    return host_cudnn.cudnnGetRNNTempSpaceSizes(handle, made->rnn, mode_of(is_training), made->x,
                                                &sizes->workspace, &sizes->reserve);
}

cudnnStatus_t rnn_measure(cudnnHandle_t handle, const struct rnn *rnn, float dropout,
                          int is_training, const struct rnn_sequences *x, int other_length,
                          struct rnn_sizes *sizes)
{
    if (x->batch < 1 || (size_t)x->batch > MOST_HOST_BYTES / sizeof(int))
        return CUDNN_STATUS_BAD_PARAM;
    int *lengths = malloc(x->batch * sizeof *lengths);
    if (!lengths)
        return CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
    for (int i = 0; i < x->batch; i++)
        lengths[i] = i ? other_length : x->steps;
    struct descriptors made = {0};
    cudnnStatus_t status = dropout_make(handle, dropout, NULL, 0, &made.dropout);
    if (!status)
        status = measure(&made, handle, rnn, is_training, x, x->batch, lengths, sizes);
    free(lengths);
    return finish(&made, status);
}

/* What the three queued calls have in common. */
struct run {
    const struct rnn_problem *problem;
    int batch;
    const int *lengths;
    float dropout;
    void *states;
    size_t states_size, weights_size;
    struct rnn_sizes sizes;
};

/* Of the parameters that are in scope. No span is checked behind a reserve at NULL. */
#define RUN                      \
    (&(struct run){problem,      \
                   batch,        \
                   lengths,      \
                   dropout,      \
                   states,       \
                   states_size,  \
                   weights_size, \
                   {workspace_size, reserve ? reserve_size : 0}})

static cudnnStatus_t prepare(struct descriptors *made, cudnnHandle_t handle, const struct run *run,
                             bool is_training)
{
    const struct rnn_problem *problem = run->problem;
    const struct rnn *rnn = &problem->rnn;
    struct rnn_sizes needed = {0};
    size_t weights_size = 0;
    cudnnStatus_t status =
        rnn_sequences_suit(rnn, &problem->x, &problem->y)
            ? dropout_make(handle, run->dropout, run->states, run->states_size, &made->dropout)
            : CUDNN_STATUS_BAD_PARAM;
    if (!status)
        status =
            measure(made, handle, rnn, is_training, &problem->x, run->batch, run->lengths, &needed);
    if (!status)
        status = make_sequences(&made->y, &problem->y, run->batch, run->lengths);
    if (!status)
        status = make_states(&made->h, rnn, run->batch, rnn->projected_size);
    if (!status)
        status = make_states(&made->c, rnn, run->batch, rnn->hidden_size);
    if (!status)
        status = host_cudnn.cudnnGetRNNWeightSpaceSize(handle, made->rnn, &weights_size);
    if (status)
        return status;
    return run->weights_size < weights_size || run->sizes.workspace < needed.workspace ||
                   run->sizes.reserve < needed.reserve
               ? CUDNN_STATUS_BAD_PARAM
               : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t rnn_forward(cudnnHandle_t handle, const struct rnn_problem *problem, int batch,
                          const int *lengths, float dropout, void *states, size_t states_size,
                          size_t weights_size, void *weights, size_t workspace_size,
                          void *workspace, size_t reserve_size, void *reserve, int was_accepted,
                          int is_training, const void *x, void *y, const void *hx, void *hy,
                          const void *cx, void *cy)
{
    (void)was_accepted;
    struct descriptors made = {0};
    cudnnStatus_t status = prepare(&made, handle, RUN, is_training);
    if (!status)
        status =
            host_cudnn.cudnnRNNForward(handle, made.rnn, mode_of(is_training), NULL, made.x, x,
                                       made.y, y, made.h, hx, hy, made.c, cx, cy, weights_size,
                                       weights, workspace_size, workspace, reserve_size, reserve);
    return finish(&made, status);
}

cudnnStatus_t rnn_backward_data(cudnnHandle_t handle, const struct rnn_problem *problem, int batch,
                                const int *lengths, float dropout, void *states, size_t states_size,
                                size_t weights_size, void *weights, size_t workspace_size,
                                void *workspace, size_t reserve_size, void *reserve,
                                int was_accepted, const void *y, const void *dy, void *dx,
                                const void *hx, const void *dhy, void *dhx, const void *cx,
                                const void *dcy, void *dcx)
{
    (void)was_accepted;
    struct descriptors made = {0};
    cudnnStatus_t status = prepare(&made, handle, RUN, true);
    if (!status)
        status = host_cudnn.cudnnRNNBackwardData_v8(
            handle, made.rnn, NULL, made.y, y, dy, made.x, dx, made.h, hx, dhy, dhx, made.c, cx,
            dcy, dcx, weights_size, weights, workspace_size, workspace, reserve_size, reserve);
    return finish(&made, status);
}

cudnnStatus_t rnn_backward_weights(cudnnHandle_t handle, const struct rnn_problem *problem,
                                   int batch, const int *lengths, float dropout, void *states,
                                   size_t states_size, size_t weights_size, void *weights,
                                   size_t workspace_size, void *workspace, size_t reserve_size,
                                   void *reserve, int was_accepted, int replaces, const void *x,
                                   const void *hx, const void *y)
{
    (void)was_accepted;
    struct descriptors made = {0};
    cudnnStatus_t status = prepare(&made, handle, RUN, true);
    if (!status)
        status = host_cudnn.cudnnRNNBackwardWeights_v8(
            handle, made.rnn, replaces ? CUDNN_WGRAD_MODE_SET : CUDNN_WGRAD_MODE_ADD, NULL, made.x,
            x, made.h, hx, made.y, y, weights_size, weights, workspace_size, workspace,
            reserve_size, reserve);
    return finish(&made, status);
}
