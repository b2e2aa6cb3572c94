/*
 * A recurrent network's call is one message, which brings its descriptors. What depends on the
 * sequences' lengths is checked here, so that other lengths need not wait for the host's status.
 */
#include "forwarders.h"
#include "guest/cudnn/circumstances.h"
#include "guest/cudnn/dropout.h"
#include "guest/cudnn/library.h"
#include "guest/cudnn/rnn_descriptors.h"
#include "guest/cudnn/tensor.h"

cudnnStatus_t bare_cudnnGetRNNWeightSpaceSize(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                                              size_t *size)
{
    return rnn_is_set(network) ? forward_rnn_measure_weights(handle, &network->rnn, size)
                               : CUDNN_STATUS_BAD_PARAM;
}

static cudnnStatus_t check_weights(cudnnHandle_t handle, cudnnRNNDescriptor_t network, size_t size,
                                   size_t *needed)
{
    cudnnStatus_t status = bare_cudnnGetRNNWeightSpaceSize(handle, network, needed);
    return !status && size < *needed
               ? dnn_refuse(CUDNN_STATUS_BAD_PARAM, "the weight space is too small")
               : status;
}

static cudnnStatus_t give_weights(struct rnn_weights found, int32_t type, const void *space,
                                  cudnnTensorDescriptor_t descriptor, void **address)
{
    if (!descriptor != !address)
        return CUDNN_STATUS_BAD_PARAM;
    if (!descriptor)
        return CUDNN_STATUS_SUCCESS;
    struct dnn_tensor tensor = {0};
    if (found.rows) {
        tensor = (struct dnn_tensor){type, 3, {1, found.rows, found.columns}, {0}};
        dnn_tensor_pack(&tensor, CUDNN_TENSOR_NCHW);
    }
    *address = found.rows ? (void *)((uintptr_t)space + found.offset) : NULL;
    return dnn_tensor_store(descriptor, &tensor);
}

cudnnStatus_t bare_cudnnGetRNNWeightParams(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                                           int32_t pass, size_t size, const void *space, int32_t id,
                                           cudnnTensorDescriptor_t matrix, void **matrix_address,
                                           cudnnTensorDescriptor_t bias, void **bias_address)
{
    struct rnn_weights found[2];
    size_t needed;
    cudnnStatus_t status = check_weights(handle, network, size, &needed);
    if (!status)
        status = forward_rnn_find_weights(handle, &network->rnn, pass, id, found);
    if (!status)
        status = give_weights(found[0], network->rnn.type, space, matrix, matrix_address);
    return status ? status : give_weights(found[1], network->rnn.type, space, bias, bias_address);
}

/* NULL if the program has destroyed it. */
static const struct dropout *dropout_in(cudnnRNNDescriptor_t network)
{
    static const struct dropout none;
    return network->dropout ? dropout_of(network->dropout) : &none;
}

/* The mean length of all but the first, rounded up by at most a quarter. */
static int other_length(cudnnRNNDataDescriptor_t x)
{
    int64_t steps = x->sequences.steps, others = x->sequences.batch - 1;
    int64_t total = rnn_total_length(x->lengths, others + 1) - steps;
    int64_t mean = others && total > 0 ? (total + others - 1) / others : 1, unit = 1;
    while (8 * unit <= mean)
        unit *= 2;
    return (int)min_u64((mean + unit - 1) / unit * unit, steps);
}

static cudnnStatus_t measure(cudnnHandle_t handle, cudnnRNNDescriptor_t network, bool is_training,
                             cudnnRNNDataDescriptor_t x, struct rnn_sizes *sizes)
{
    if (!rnn_is_set(network) || !rnn_data_is_set(x) || !dropout_in(network))
        return CUDNN_STATUS_BAD_PARAM;
    return forward_rnn_measure(handle, &network->rnn, dropout_in(network)->rate, is_training,
                               &x->sequences, other_length(x), sizes);
}

cudnnStatus_t bare_cudnnGetRNNTempSpaceSizes(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                                             cudnnForwardMode_t mode, cudnnRNNDataDescriptor_t x,
                                             size_t *workspace_size, size_t *reserve_size)
{
    struct rnn_sizes sizes;
    cudnnStatus_t status = measure(handle, network, mode != CUDNN_FWD_MODE_INFERENCE, x, &sizes);
    if (!status && workspace_size)
        *workspace_size = sizes.workspace;
    if (!status && reserve_size)
        *reserve_size = sizes.reserve;
    return status;
}

/* What the three queued calls have in common. */
struct run {
    cudnnHandle_t handle;
    cudnnRNNDescriptor_t network;
    cudnnRNNDataDescriptor_t x, y;
    size_t weights_size;
    struct rnn_sizes sizes;

    /* Filled in by prepare. */
    struct dropout dropout;
    bool has_room; /* for sure. With less, only the host can tell. */
    struct {
        struct rnn_problem problem;
        float dropout;
        uint8_t is_training, is_ragged, has_states, replaces;
    } key;
};

/* They are packed, and may have more dimensions of size 1. */
static bool states_suit(const struct run *run, cudnnTensorDescriptor_t handle, int vector_size)
{
    const struct rnn *rnn = &run->network->rnn;
    const struct dnn_tensor *given = dnn_tensor_of(handle);
    int wanted[] = {rnn->layers * rnn_directions(rnn), run->x->sequences.batch, vector_size};
    bool suits = given && given->type == rnn->type && given->rank >= 3;
    int64_t stride = 1;
    for (int i = suits ? given->rank : 0; suits && i--; stride *= given->dimensions[i])
        suits = given->dimensions[i] == (i < 3 ? wanted[i] : 1) &&
                (given->dimensions[i] == 1 || given->strides[i] == stride);
    return suits;
}

static cudnnStatus_t prepare(struct run *run, bool is_training, cudnnTensorDescriptor_t h)
{
    struct rnn_sizes needed;
    cudnnStatus_t status = measure(run->handle, run->network, is_training, run->x, &needed);
    if (!status)
        status = check_weights(run->handle, run->network, run->weights_size, &run->weights_size);
    if (status)
        return status;
    const struct rnn *rnn = &run->network->rnn;
    const struct rnn_sequences *x = &run->x->sequences;
    if (!rnn_data_is_set(run->y) || !rnn_sequences_suit(rnn, x, &run->y->sequences) ||
        memcmp(run->x->lengths, run->y->lengths, x->batch * sizeof(int)) != 0)
        return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "the sequences do not suit the network");
    if (!states_suit(run, h, rnn->projected_size))
        return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "the hidden states do not suit the network");
    run->has_room =
        run->sizes.workspace >= needed.workspace && run->sizes.reserve >= needed.reserve;
    run->dropout = *dropout_in(run->network);
    run->key.problem = (struct rnn_problem){*rnn, *x, run->y->sequences};
    run->key.dropout = run->dropout.rate;
    run->key.has_states = run->dropout.states != NULL;
    run->key.is_training = is_training;
    run->key.is_ragged = rnn_total_length(run->x->lengths, x->batch) < (int64_t)x->steps * x->batch;
    return CUDNN_STATUS_SUCCESS;
}

/* Only an LSTM has cells. */
static cudnnStatus_t prepare_with_cells(struct run *run, bool is_training,
                                        cudnnTensorDescriptor_t h, cudnnTensorDescriptor_t c)
{
    cudnnStatus_t status = prepare(run, is_training, h);
    if (status || run->network->rnn.cell != CUDNN_LSTM ||
        states_suit(run, c, run->network->rnn.hidden_size))
        return status;
    return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "the cell states do not suit the network");
}

/* Of the parameters that are in scope: a run, and the arguments with which each call starts. */
#define RUN                                                                                      \
    {                                                                                            \
        handle, network, x_data, y_data, weights_size, {workspace_size, reserve_size}, .key = {} \
    }
#define COMMON_ARGUMENTS(run, hash)                                                           \
    handle, &(run).key.problem, x_data->sequences.batch, x_data->lengths, (run).dropout.rate, \
        (run).dropout.states, (run).dropout.states_size, (run).weights_size, (void *)weights, \
        workspace_size, workspace, reserve_size, reserve, (run).has_room &&accepted_before(hash)

/* cuDNN 9 has no use for a copy of the lengths on the device. */
cudnnStatus_t bare_cudnnRNNForward(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                                   cudnnForwardMode_t mode, const int32_t device_lengths[],
                                   cudnnRNNDataDescriptor_t x_data, const void *x,
                                   cudnnRNNDataDescriptor_t y_data, void *y,
                                   cudnnTensorDescriptor_t h, const void *hx, void *hy,
                                   cudnnTensorDescriptor_t c, const void *cx, void *cy,
                                   size_t weights_size, const void *weights, size_t workspace_size,
                                   void *workspace, size_t reserve_size, void *reserve)
{
    (void)device_lengths;
    struct run run = RUN;
    cudnnStatus_t status = prepare_with_cells(&run, mode != CUDNN_FWD_MODE_INFERENCE, h, c);
    if (status)
        return status;
    uint64_t hash =
        CIRCUMSTANCES(handle, run.key, x, y, hx, hy, cx, cy, weights, workspace, reserve);
    return circumstances_note(hash, forward_rnn_forward(COMMON_ARGUMENTS(run, hash),
                                                        run.key.is_training, x, y, hx, hy, cx, cy));
}

cudnnStatus_t bare_cudnnRNNBackwardData_v8(
    cudnnHandle_t handle, cudnnRNNDescriptor_t network, const int32_t device_lengths[],
    cudnnRNNDataDescriptor_t y_data, const void *y, const void *dy, cudnnRNNDataDescriptor_t x_data,
    void *dx, cudnnTensorDescriptor_t h, const void *hx, const void *dhy, void *dhx,
    cudnnTensorDescriptor_t c, const void *cx, const void *dcy, void *dcx, size_t weights_size,
    const void *weights, size_t workspace_size, void *workspace, size_t reserve_size, void *reserve)
{
    (void)device_lengths;
    struct run run = RUN;
    cudnnStatus_t status = prepare_with_cells(&run, true, h, c);
    if (status)
        return status;
    uint64_t hash = CIRCUMSTANCES(handle, run.key, y, dy, dx, hx, dhy, dhx, cx, dcy, dcx, weights,
                                  workspace, reserve);
    return circumstances_note(hash, forward_rnn_backward_data(COMMON_ARGUMENTS(run, hash), y, dy,
                                                              dx, hx, dhy, dhx, cx, dcy, dcx));
}

cudnnStatus_t bare_cudnnRNNBackwardWeights_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                                              cudnnWgradMode_t mode, const int32_t device_lengths[],
                                              cudnnRNNDataDescriptor_t x_data, const void *x,
                                              cudnnTensorDescriptor_t h, const void *hx,
                                              cudnnRNNDataDescriptor_t y_data, const void *y,
                                              size_t weights_size, void *weights,
                                              size_t workspace_size, void *workspace,
                                              size_t reserve_size, void *reserve)
{
    (void)device_lengths;
    struct run run = RUN;
    cudnnStatus_t status = prepare(&run, true, h);
    if (status)
        return status;
    run.key.replaces = mode != CUDNN_WGRAD_MODE_ADD;
    uint64_t hash = CIRCUMSTANCES(handle, run.key, x, hx, y, weights, workspace, reserve);
    return circumstances_note(hash, forward_rnn_backward_weights(COMMON_ARGUMENTS(run, hash),
                                                                 run.key.replaces, x, hx, y));
}
