#include "guest/cudnn/rnn_descriptors.h"

#include "forwarders.h"
#include "guest/cudnn/dropout.h"
#include "guest/cudnn/library.h"

#define NETWORK_TAG DESCRIPTOR_TAG('d', 'r', 2)
#define DATA_TAG DESCRIPTOR_TAG('d', 'r', 3)

/* To an output that the program may leave out. */
#define GIVE(output, value) ((output) ? (void)(*(output) = (value)) : (void)0)

bool rnn_is_set(cudnnRNNDescriptor_t network)
{
    return descriptor_of(network, NETWORK_TAG) && network->rnn.layers;
}

bool rnn_data_is_set(cudnnRNNDataDescriptor_t data)
{
    return descriptor_of(data, DATA_TAG) && data->lengths;
}

cudnnStatus_t bare_cudnnCreateRNNDescriptor(cudnnRNNDescriptor_t *made)
{
    return dnn_descriptor_create(made, NETWORK_TAG, sizeof **made);
}

cudnnStatus_t bare_cudnnDestroyRNNDescriptor(cudnnRNNDescriptor_t network)
{
    return dnn_descriptor_destroy(network, NETWORK_TAG);
}

cudnnStatus_t bare_cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t network, cudnnRNNAlgo_t algorithm,
                                            cudnnRNNMode_t cell, cudnnRNNBiasMode_t bias,
                                            cudnnDirectionMode_t direction,
                                            cudnnRNNInputMode_t input, cudnnDataType_t type,
                                            cudnnDataType_t precision, cudnnMathType_t math,
                                            int32_t input_size, int32_t hidden_size,
                                            int32_t projected_size, int32_t layers,
                                            cudnnDropoutDescriptor_t dropout, uint32_t flags)
{
    if (!descriptor_of(network, NETWORK_TAG) || (dropout && !dropout_of(dropout)))
        return CUDNN_STATUS_BAD_PARAM;
    struct rnn rnn = {algorithm, cell,       bias,        direction,      input,  type,  precision,
                      math,      input_size, hidden_size, projected_size, layers, flags, 0,
                      0,         0};
    cudnnStatus_t status = rnn_check(&rnn);
    if (status)
        return dnn_refuse(status, "no recurrent network has these modes, types and sizes");
    if (algorithm == CUDNN_RNN_ALGO_PERSIST_DYNAMIC)
        return dnn_unsupported("CUDNN_RNN_ALGO_PERSIST_DYNAMIC");
    if (!rnn_is_bounded(&rnn, 0))
        return dnn_unsupported("a recurrent network of over 1,024 layers or 2^40 weights");
    *network = (struct cudnnRNNStruct){NETWORK_TAG, rnn, dropout, CUDNN_NOT_PROPAGATE_NAN};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetRNNDescriptor_v8(cudnnRNNDescriptor_t network, cudnnRNNAlgo_t *algorithm,
                                            cudnnRNNMode_t *cell, cudnnRNNBiasMode_t *bias,
                                            cudnnDirectionMode_t *direction,
                                            cudnnRNNInputMode_t *input, cudnnDataType_t *type,
                                            cudnnDataType_t *precision, cudnnMathType_t *math,
                                            int32_t *input_size, int32_t *hidden_size,
                                            int32_t *projected_size, int32_t *layers,
                                            cudnnDropoutDescriptor_t *dropout, uint32_t *flags)
{
    if (!descriptor_of(network, NETWORK_TAG))
        return CUDNN_STATUS_BAD_PARAM;
    const struct rnn *rnn = &network->rnn;
    GIVE(algorithm, rnn->algorithm);
    GIVE(cell, rnn->cell);
    GIVE(bias, rnn->bias);
    GIVE(direction, rnn->direction);
    GIVE(input, rnn->input);
    GIVE(type, rnn->type);
    GIVE(precision, rnn->precision);
    GIVE(math, rnn->math);
    GIVE(input_size, rnn->input_size);
    GIVE(hidden_size, rnn->hidden_size);
    GIVE(projected_size, rnn->projected_size);
    GIVE(layers, rnn->layers);
    GIVE(dropout, network->dropout);
    GIVE(flags, rnn->flags);
    return CUDNN_STATUS_SUCCESS;
}

/* Only the algorithm that is refused has anything to build. */
cudnnStatus_t bare_cudnnBuildRNNDynamic(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                                        int batch)
{
    return handle && rnn_is_set(network) && batch > 0 ? CUDNN_STATUS_SUCCESS
                                                      : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t bare_cudnnRNNSetClip_v9(cudnnRNNDescriptor_t network, cudnnRNNClipMode_t mode,
                                      double low, double high)
{
    if (!descriptor_of(network, NETWORK_TAG) || mode > CUDNN_RNN_CLIP_MINMAX ||
        (mode && !(low <= high)))
        return CUDNN_STATUS_BAD_PARAM;
    network->rnn.clip = mode;
    network->rnn.clip_low = low;
    network->rnn.clip_high = high;
    return CUDNN_STATUS_SUCCESS;
}

/* cuDNN 9 always lets NaNs through, whatever it is told. */
cudnnStatus_t bare_cudnnRNNSetClip_v8(cudnnRNNDescriptor_t network, cudnnRNNClipMode_t mode,
                                      cudnnNanPropagation_t nans, double low, double high)
{
    cudnnStatus_t status = bare_cudnnRNNSetClip_v9(network, mode, low, high);
    if (!status)
        network->clipped_nans = nans;
    return status;
}

cudnnStatus_t bare_cudnnRNNGetClip_v8(cudnnRNNDescriptor_t network, cudnnRNNClipMode_t *mode,
                                      cudnnNanPropagation_t *nans, double *low, double *high)
{
    if (!descriptor_of(network, NETWORK_TAG))
        return CUDNN_STATUS_BAD_PARAM;
    GIVE(mode, network->rnn.clip);
    GIVE(nans, network->clipped_nans);
    GIVE(low, network->rnn.clip_low);
    GIVE(high, network->rnn.clip_high);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnRNNGetClip_v9(cudnnRNNDescriptor_t network, cudnnRNNClipMode_t *mode,
                                      double *low, double *high)
{
    return bare_cudnnRNNGetClip_v8(network, mode, NULL, low, high);
}

cudnnStatus_t bare_cudnnCreateRNNDataDescriptor(cudnnRNNDataDescriptor_t *made)
{
    return dnn_descriptor_create(made, DATA_TAG, sizeof **made);
}

cudnnStatus_t bare_cudnnDestroyRNNDataDescriptor(cudnnRNNDataDescriptor_t data)
{
    if (rnn_data_is_set(data))
        free(data->lengths);
    return dnn_descriptor_destroy(data, DATA_TAG);
}

cudnnStatus_t bare_cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t data, cudnnDataType_t type,
                                             cudnnRNNDataLayout_t layout, int steps, int batch,
                                             int vector_size, const int lengths[], void *fill)
{
    if (!descriptor_of(data, DATA_TAG))
        return CUDNN_STATUS_BAD_PARAM;
    struct rnn_sequences given = rnn_sequences_of(type, layout, steps, batch, vector_size, fill);
    cudnnStatus_t status = rnn_sequences_keep(&data->sequences, &data->lengths, &given, lengths);
    return status ? dnn_refuse(status, "no sequences have this type, layout and lengths") : status;
}

cudnnStatus_t bare_cudnnGetRNNDataDescriptor(cudnnRNNDataDescriptor_t data, cudnnDataType_t *type,
                                             cudnnRNNDataLayout_t *layout, int *steps, int *batch,
                                             int *vector_size, int wanted, int lengths[],
                                             void *fill)
{
    if (!descriptor_of(data, DATA_TAG) || !type || !layout || !steps || !batch || !vector_size ||
        (wanted > 0 && !lengths))
        return CUDNN_STATUS_BAD_PARAM;
    const struct rnn_sequences *sequences = &data->sequences;
    *type = sequences->type;
    *layout = sequences->layout;
    *steps = sequences->steps;
    *batch = sequences->batch;
    *vector_size = sequences->vector_size;
    for (int i = 0; i < wanted; i++)
        lengths[i] = i < sequences->batch ? data->lengths[i] : 0;
    if (fill)
        memcpy(fill, &sequences->fill, rnn_element_size(sequences->type));
    return CUDNN_STATUS_SUCCESS;
}
