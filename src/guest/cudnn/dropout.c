#include "guest/cudnn/dropout.h"

#include "forwarders.h"
#include "guest/cudnn/circumstances.h"
#include "guest/cudnn/library.h"
#include "guest/cudnn/tensor.h"
#include "guest/extension.h"

#define DROPOUT_TAG DESCRIPTOR_TAG('d', 'r', 1)

struct cudnnDropoutStruct {
    uint64_t tag;
    struct dropout dropout;
    unsigned long long seed;
};

const struct dropout *dropout_of(cudnnDropoutDescriptor_t handle)
{
    return descriptor_of(handle, DROPOUT_TAG) ? &handle->dropout : NULL;
}

cudnnStatus_t bare_cudnnCreateDropoutDescriptor(cudnnDropoutDescriptor_t *made)
{
    return dnn_descriptor_create(made, DROPOUT_TAG, sizeof **made);
}

cudnnStatus_t bare_cudnnDestroyDropoutDescriptor(cudnnDropoutDescriptor_t descriptor)
{
    return dnn_descriptor_destroy(descriptor, DROPOUT_TAG);
}

cudnnStatus_t bare_cudnnRestoreDropoutDescriptor(cudnnDropoutDescriptor_t descriptor,
                                                 cudnnHandle_t handle, float rate, void *states,
                                                 size_t size, unsigned long long seed)
{
    size_t needed;
    if (!dropout_of(descriptor) || !states)
        return CUDNN_STATUS_BAD_PARAM;
    cudnnStatus_t status = forward_cudnnDropoutGetStatesSize(handle, &needed);
    if (status)
        return status;
    if (size < needed)
        return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "dropout's states are too small");
    descriptor->dropout = (struct dropout){rate, states, needed};
    descriptor->seed = seed;
    return CUDNN_STATUS_SUCCESS;
}

/* With no states, it keeps those that it has. */
cudnnStatus_t bare_cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t descriptor,
                                             cudnnHandle_t handle, float rate, void *states,
                                             size_t size, unsigned long long seed)
{
    if (states) {
        cudnnStatus_t status =
            bare_cudnnRestoreDropoutDescriptor(descriptor, handle, rate, states, size, seed);
        return status ? status
                      : forward_dropout_seed(handle, states, descriptor->dropout.states_size, seed);
    }
    if (!dropout_of(descriptor) || !extension()->device_of(handle))
        return CUDNN_STATUS_BAD_PARAM;
    descriptor->dropout.rate = rate;
    descriptor->seed = seed;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetDropoutDescriptor(cudnnDropoutDescriptor_t descriptor,
                                             cudnnHandle_t handle, float *rate, void **states,
                                             unsigned long long *seed)
{
    if (!dropout_of(descriptor) || !handle || !rate || !states || !seed)
        return CUDNN_STATUS_BAD_PARAM;
    *rate = descriptor->dropout.rate;
    *states = descriptor->dropout.states;
    *seed = descriptor->seed;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnDropoutGetReserveSpaceSize(cudnnTensorDescriptor_t x, size_t *size)
{
    const struct dnn_tensor *tensor = dnn_tensor_of(x);
    return tensor ? forward_dropout_measure(tensor, size) : CUDNN_STATUS_BAD_PARAM;
}

static cudnnStatus_t mask(cudnnHandle_t handle, bool is_forward, const struct dropout *dropout,
                          const struct dnn_tensor *from, const void *input,
                          const struct dnn_tensor *to, void *output, void *reserve, size_t size)
{
    if (!dropout || !from || !to)
        return CUDNN_STATUS_BAD_PARAM;
    struct {
        struct dropout_tensors tensors;
        uint64_t size;
        float rate;
        int32_t is_forward;
    } key = {{*from, *to}, size, dropout->rate, is_forward};
    uint64_t hash = CIRCUMSTANCES(handle, key, dropout->states, input, output, reserve);
    return circumstances_note(hash, forward_dropout_mask(handle, is_forward, dropout->rate,
                                                         dropout->states, dropout->states_size,
                                                         &key.tensors, input, output, reserve, size,
                                                         accepted_before(hash)));
}

cudnnStatus_t bare_cudnnDropoutForward(cudnnHandle_t handle, cudnnDropoutDescriptor_t descriptor,
                                       cudnnTensorDescriptor_t x_tensor, const void *x,
                                       cudnnTensorDescriptor_t y_tensor, void *y, void *reserve,
                                       size_t size)
{
    return mask(handle, true, dropout_of(descriptor), dnn_tensor_of(x_tensor), x,
                dnn_tensor_of(y_tensor), y, reserve, size);
}

cudnnStatus_t bare_cudnnDropoutBackward(cudnnHandle_t handle, cudnnDropoutDescriptor_t descriptor,
                                        cudnnTensorDescriptor_t dy_tensor, const void *dy,
                                        cudnnTensorDescriptor_t dx_tensor, void *dx, void *reserve,
                                        size_t size)
{
    return mask(handle, false, dropout_of(descriptor), dnn_tensor_of(dy_tensor), dy,
                dnn_tensor_of(dx_tensor), dx, reserve, size);
}
