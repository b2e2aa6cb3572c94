/* cuDNN's calls for recurrent networks: what they accept, turned into queued work. */
#include "softgpu/cudnn/dropout.h"
#include "softgpu/cudnn/rnn_layout.h"
#include "softgpu/cudnn/rnn_passes.h"

struct cudnnRNNStruct {
    struct rnn rnn; /* with no layers, until it is set */
    const struct cudnnDropoutStruct *dropout;
};

struct cudnnRNNDataStruct {
    struct rnn_sequences sequences;
    int *lengths; /* NULL until it is set */
};

/* What the three calls have in common. */
struct rnn_call {
    cudnnRNNDescriptor_t network;
    cudnnRNNDataDescriptor_t x, y;
    bool is_training;
    size_t weights_size, workspace_size, reserve_size;
    void *workspace;
};

PLAIN_DESCRIPTOR(RNN)

cudnnStatus_t cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t network, cudnnRNNAlgo_t algorithm,
                                       cudnnRNNMode_t cell, cudnnRNNBiasMode_t bias,
                                       cudnnDirectionMode_t direction, cudnnRNNInputMode_t input,
                                       cudnnDataType_t type, cudnnDataType_t precision,
                                       cudnnMathType_t math, int32_t input_size,
                                       int32_t hidden_size, int32_t projected_size, int32_t layers,
                                       cudnnDropoutDescriptor_t dropout, uint32_t flags)
{
    struct rnn rnn = {algorithm, cell,       bias,        direction,      input,  type,  precision,
                      math,      input_size, hidden_size, projected_size, layers, flags, 0,
                      0,         0};
    cudnnStatus_t status = network ? rnn_check(&rnn) : CUDNN_STATUS_BAD_PARAM;
    if (status)
        return status;
    if (!rnn_is_bounded(&rnn, 0))
        return dnn_refuse("room for so large a recurrent network");
    *network = (struct cudnnRNNStruct){rnn, dropout};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnRNNSetClip_v9(cudnnRNNDescriptor_t network, cudnnRNNClipMode_t mode, double low,
                                 double high)
{
    if (!network || low > high)
        return CUDNN_STATUS_BAD_PARAM;
    network->rnn.clip = mode;
    network->rnn.clip_low = low;
    network->rnn.clip_high = high;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateRNNDataDescriptor(cudnnRNNDataDescriptor_t *data)
{
    if (!data)
        return CUDNN_STATUS_BAD_PARAM;
    *data = calloc(1, sizeof **data);
    return *data ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_ALLOC_FAILED;
}

cudnnStatus_t cudnnDestroyRNNDataDescriptor(cudnnRNNDataDescriptor_t data)
{
    if (data)
        free(data->lengths);
    free(data);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t data, cudnnDataType_t type,
                                        cudnnRNNDataLayout_t layout, int steps, int batch,
                                        int vector_size, const int lengths[], void *fill)
{
    struct rnn_sequences given = rnn_sequences_of(type, layout, steps, batch, vector_size, fill);
    return data ? rnn_sequences_keep(&data->sequences, &data->lengths, &given, lengths)
                : CUDNN_STATUS_BAD_PARAM;
}

static size_t weights_size_of(const struct rnn *rnn)
{
    return rnn_weight_count(rnn) * rnn_element_size(rnn->type);
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                                         size_t *size)
{
    if (!handle || !network || !size)
        return CUDNN_STATUS_BAD_PARAM;
    *size = weights_size_of(&network->rnn);
    return CUDNN_STATUS_SUCCESS;
}

/* One of the matrices that lie together from an offset, which is -1 if there are none. */
static void describe_weights(const struct rnn *rnn, const void *space, int64_t offset,
                             int64_t index, int64_t rows, int64_t columns,
                             cudnnTensorDescriptor_t descriptor, void **address)
{
    int64_t bytes = (offset + index * rows * columns) * rnn_element_size(rnn->type);
    if (address)
        *address = offset < 0 ? NULL : (void *)((uintptr_t)space + bytes);
    if (descriptor)
        descriptor->tensor = (struct tensor){
            rnn->type, offset < 0 ? 0 : 3, {1, rows, columns}, {rows * columns, columns, 1}};
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                                      int32_t pass, size_t size, const void *space, int32_t id,
                                      cudnnTensorDescriptor_t matrix, void **matrix_address,
                                      cudnnTensorDescriptor_t bias, void **bias_address)
{
    if (!handle || !network || pass < 0 || pass >= rnn_passes(&network->rnn) || id < 0 ||
        size < weights_size_of(&network->rnn))
        return CUDNN_STATUS_BAD_PARAM;
    const struct rnn *rnn = &network->rnn;
    struct rnn_widths width = rnn_widths_of(rnn, pass);
    struct rnn_offsets at = rnn_offsets_of(rnn, pass);
    int64_t gates = width.gates / width.hidden, gate = id % gates;
    if (id > 2 * gates)
        return CUDNN_STATUS_BAD_PARAM;
    int64_t bias_offset = id < gates ? at.input_bias : id < 2 * gates ? at.recurrent_bias : -1;
    if (id < gates)
        describe_weights(rnn, space, at.input, gate, width.hidden, width.input, matrix,
                         matrix_address);
    else if (id < 2 * gates)
        describe_weights(rnn, space, at.recurrent, gate, width.hidden, width.projected, matrix,
                         matrix_address);
    else
        describe_weights(rnn, space, at.projection, 0, width.projected, width.hidden, matrix,
                         matrix_address);
    describe_weights(rnn, space, bias_offset, gate, width.hidden, 1, bias, bias_address);
    return CUDNN_STATUS_SUCCESS;
}

/* Nothing is kept there. A program must still bring it, and finds it overwritten. */
static struct tensor workspace_tensor(const struct rnn *rnn)
{
    return tensor_run(CUDNN_DATA_DOUBLE, rnn->hidden_size);
}

static struct tensor reserve_tensor(const struct rnn *rnn, const struct rnn_sequences *x)
{
    return tensor_run(CUDNN_DATA_DOUBLE, rnn_reserve_count(rnn, (int64_t)x->steps * x->batch));
}

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                                        cudnnForwardMode_t mode, cudnnRNNDataDescriptor_t x,
                                        size_t *workspace_size, size_t *reserve_size)
{
    if (!handle || !network || !network->rnn.layers || !x || !x->lengths)
        return CUDNN_STATUS_BAD_PARAM;
    const struct rnn *rnn = &network->rnn;
    if (!rnn_is_bounded(rnn, (wide)x->sequences.steps * x->sequences.batch))
        return dnn_refuse("room for so large a batch of sequences");
    if (workspace_size)
        *workspace_size = workspace_tensor(rnn).sizes[0] * sizeof(double);
    if (reserve_size)
        *reserve_size = mode == CUDNN_FWD_MODE_INFERENCE
                            ? 0
                            : reserve_tensor(rnn, &x->sequences).sizes[0] * sizeof(double);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t check(cudnnHandle_t handle, const struct rnn_call *call)
{
    size_t workspace_size = 0, reserve_size = 0;
    cudnnStatus_t status = cudnnGetRNNTempSpaceSizes(handle, call->network, call->is_training,
                                                     call->x, &workspace_size, &reserve_size);
    if (status)
        return status;
    const struct rnn *rnn = &call->network->rnn;
    bool is_valid =
        call->y && rnn_sequences_suit(rnn, &call->x->sequences, &call->y->sequences) &&
        !memcmp(call->x->lengths, call->y->lengths, call->x->sequences.batch * sizeof(int)) &&
        call->weights_size >= weights_size_of(rnn) && call->workspace_size >= workspace_size &&
        call->reserve_size >= reserve_size;
    return is_valid ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

static struct tensor sequences_tensor(cudnnRNNDataDescriptor_t data)
{
    const struct rnn_sequences *sequences = &data->sequences;
    return tensor_run(sequences->type,
                      rnn_sequences_span(sequences, data->lengths, sequences->batch).end);
}

static struct tensor weights_tensor(const struct rnn *rnn)
{
    return tensor_run(rnn->type, rnn_weight_count(rnn));
}

/* Hidden states are read from one operand and written to another, and so are an LSTM's cells. */
static bool place_states(struct work *work, const struct rnn_call *call,
                         cudnnTensorDescriptor_t given, bool are_cells, int read, const void *from,
                         int written, void *to)
{
    const struct rnn *rnn = &call->network->rnn;
    if (are_cells && rnn->cell != CUDNN_LSTM)
        return true;
    int width = are_cells ? rnn->hidden_size : rnn->projected_size;
    struct tensor states =
        tensor_run(rnn->type, rnn_states_span(rnn, call->x->sequences.batch, width).end);
    work->operands[read] = work_optional(work_input(states, from));
    work->operands[written] = work_optional(work_output(states, to, 1, 0));
    return given && given->tensor.type == states.type &&
           tensor_count(&given->tensor, 0) == (uint64_t)states.sizes[0];
}

static float dropout_of(const struct rnn_call *call)
{
    const struct cudnnRNNStruct *network = call->network;
    return call->is_training && network->dropout && network->rnn.layers > 1 ? network->dropout->rate
                                                                            : 0;
}

static cudnnStatus_t submit(cudnnHandle_t handle, const struct rnn_call *call,
                            const struct work *work)
{
    size_t lengths_size = call->x->sequences.batch * sizeof(int);
    struct rnn_work *whole = malloc(sizeof *whole + lengths_size);
    if (!whole)
        return CUDNN_STATUS_ALLOC_FAILED;
    *whole = (struct rnn_work){*work, call->network->rnn, dropout_of(call), call->x->sequences,
                               call->y->sequences};
    memcpy(whole->lengths, call->x->lengths, lengths_size);
    whole->work.operands[RNN_WORKSPACE] =
        work_output(workspace_tensor(&whole->rnn), call->workspace, 1, 0);
    cudnnStatus_t status = work_submit(handle, &whole->work, sizeof *whole + lengths_size);
    free(whole);
    return status;
}

cudnnStatus_t cudnnRNNForward(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                              cudnnForwardMode_t mode, const int32_t device_lengths[],
                              cudnnRNNDataDescriptor_t x_data, const void *x,
                              cudnnRNNDataDescriptor_t y_data, void *y, cudnnTensorDescriptor_t h,
                              const void *hx, void *hy, cudnnTensorDescriptor_t c, const void *cx,
                              void *cy, size_t weights_size, const void *weights,
                              size_t workspace_size, void *workspace, size_t reserve_size,
                              void *reserve)
{
    (void)device_lengths;
    struct rnn_call call = {
        network,      x_data,         y_data,       mode != CUDNN_FWD_MODE_INFERENCE,
        weights_size, workspace_size, reserve_size, workspace};
    cudnnStatus_t status = check(handle, &call);
    if (status)
        return status;
    struct work work = {.compute = rnn_compute_forward,
                        .operands = {
                            [RNN_X] = work_input(sequences_tensor(x_data), x),
                            [RNN_Y] = work_output(sequences_tensor(y_data), y, 1, 0),
                            [RNN_WEIGHTS] = work_input(weights_tensor(&network->rnn), weights),
                        }};
    struct tensor notes = reserve_tensor(&network->rnn, &x_data->sequences);
    work.operands[RNN_RESERVE] =
        call.is_training ? work_output(notes, reserve, 1, 0) : work_temporary(notes);
    if (dropout_of(&call) > 0)
        work.operands[RNN_DROPOUT] = dropout_states(network->dropout);
    return place_states(&work, &call, h, false, RNN_HX, hx, RNN_HY, hy) &&
                   place_states(&work, &call, c, true, RNN_CX, cx, RNN_CY, cy)
               ? submit(handle, &call, &work)
               : CUDNN_STATUS_BAD_PARAM;
}

/* The reserve space has all that the forward call read and wrote. */
cudnnStatus_t cudnnRNNBackwardData_v8(
    cudnnHandle_t handle, cudnnRNNDescriptor_t network, const int32_t device_lengths[],
    cudnnRNNDataDescriptor_t y_data, const void *y, const void *dy, cudnnRNNDataDescriptor_t x_data,
    void *dx, cudnnTensorDescriptor_t h, const void *hx, const void *dhy, void *dhx,
    cudnnTensorDescriptor_t c, const void *cx, const void *dcy, void *dcx, size_t weights_size,
    const void *weights, size_t workspace_size, void *workspace, size_t reserve_size, void *reserve)
{
    (void)device_lengths, (void)hx, (void)cx;
    struct rnn_call call = {network,      x_data,         y_data,       true,
                            weights_size, workspace_size, reserve_size, workspace};
    cudnnStatus_t status = y ? check(handle, &call) : CUDNN_STATUS_BAD_PARAM;
    if (status)
        return status;
    struct work work = {
        .compute = rnn_compute_data,
        .operands = {
            [RNN_X] = work_output(sequences_tensor(x_data), dx, 1, 0),
            [RNN_Y] = work_input(sequences_tensor(y_data), dy),
            [RNN_WEIGHTS] = work_input(weights_tensor(&network->rnn), weights),
            [RNN_RESERVE] = work_update(reserve_tensor(&network->rnn, &x_data->sequences), reserve),
        }};
    return place_states(&work, &call, h, false, RNN_HY, dhy, RNN_HX, dhx) &&
                   place_states(&work, &call, c, true, RNN_CY, dcy, RNN_CX, dcx)
               ? submit(handle, &call, &work)
               : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t cudnnRNNBackwardWeights_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                                         cudnnWgradMode_t mode, const int32_t device_lengths[],
                                         cudnnRNNDataDescriptor_t x_data, const void *x,
                                         cudnnTensorDescriptor_t h, const void *hx,
                                         cudnnRNNDataDescriptor_t y_data, const void *y,
                                         size_t weights_size, void *d_weights,
                                         size_t workspace_size, void *workspace,
                                         size_t reserve_size, void *reserve)
{
    (void)device_lengths, (void)hx;
    struct rnn_call call = {network,      x_data,         y_data,       true,
                            weights_size, workspace_size, reserve_size, workspace};
    cudnnStatus_t status = x && y && h ? check(handle, &call) : CUDNN_STATUS_BAD_PARAM;
    if (status)
        return status;
    if (mode != CUDNN_WGRAD_MODE_ADD)
        return CUDNN_STATUS_NOT_SUPPORTED;
    struct work work = {
        .compute = rnn_compute_weights,
        .operands = {
            [RNN_WEIGHTS] = work_update(weights_tensor(&network->rnn), d_weights),
            [RNN_RESERVE] = work_input(reserve_tensor(&network->rnn, &x_data->sequences), reserve),
        }};
    return submit(handle, &call, &work);
}
