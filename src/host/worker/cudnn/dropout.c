/* All of a generator's state is on the device, so a descriptor that is made anew goes on from it.
 */
#include "host/worker/cudnn/dropout.h"

#include "generated/api/cudnn/host.h"
#include "host/worker/cudnn/library.h"
#include "host/worker/cudnn/tensor.h"

static cudnnStatus_t create(cudnnHandle_t handle, const void *states, size_t states_size,
                            cudnnDropoutDescriptor_t *made)
{
    size_t needed = 0;
    cudnnStatus_t status =
        states ? host_cudnn.cudnnDropoutGetStatesSize(handle, &needed) : CUDNN_STATUS_SUCCESS;
    if (status)
        return status;
    return states_size < needed ? CUDNN_STATUS_BAD_PARAM
                                : host_cudnn.cudnnCreateDropoutDescriptor(made);
}

cudnnStatus_t dropout_make(cudnnHandle_t handle, float rate, void *states, size_t states_size,
                           cudnnDropoutDescriptor_t *made)
{
    cudnnStatus_t status = create(handle, states, states_size, made);
    if (status)
        return status;
    return states ? host_cudnn.cudnnRestoreDropoutDescriptor(*made, handle, rate, states,
                                                             states_size, 0)
                  : host_cudnn.cudnnSetDropoutDescriptor(*made, handle, rate, NULL, 0, 0);
}

void dropout_destroy(cudnnDropoutDescriptor_t made)
{
    if (made)
        host_cudnn.cudnnDestroyDropoutDescriptor(made);
}

cudnnStatus_t dropout_seed(cudnnHandle_t handle, void *states, size_t states_size,
                           unsigned long long seed)
{
    cudnnDropoutDescriptor_t made = NULL;
    cudnnStatus_t status = create(handle, states, states_size, &made);
    if (!status)
        status = host_cudnn.cudnnSetDropoutDescriptor(made, handle, 0, states, states_size, seed);
    dropout_destroy(made);
    return dnn_noted(status);
}

cudnnStatus_t dropout_measure(const struct dnn_tensor *tensor, size_t *reserve_size)
{
    cudnnTensorDescriptor_t made;
    cudnnStatus_t status = dnn_tensor_make(tensor, &made);
    if (!status)
        status = host_cudnn.cudnnDropoutGetReserveSpaceSize(made, reserve_size);
    dnn_tensor_destroy(made);
    return dnn_noted(status);
}

cudnnStatus_t dropout_mask(cudnnHandle_t handle, int is_forward, float rate, void *states,
                           size_t states_size, const struct dropout_tensors *tensors,
                           const void *input, void *output, void *reserve, size_t reserve_size,
                           int was_accepted)
{
    (void)was_accepted;
    cudnnDropoutDescriptor_t dropout = NULL;
    cudnnTensorDescriptor_t from, to = NULL;
    size_t needed = 0;
    cudnnStatus_t status = dnn_tensor_make(&tensors->input, &from);
    if (!status)
        status = dnn_tensor_make(&tensors->output, &to);
    if (!status)
        status = dropout_make(handle, rate, states, states_size, &dropout);
    if (!status)
        status = host_cudnn.cudnnDropoutGetReserveSpaceSize(from, &needed);
    if (!status && reserve_size < needed)
        status = CUDNN_STATUS_BAD_PARAM;
    if (!status)
        status = (is_forward ? host_cudnn.cudnnDropoutForward : host_cudnn.cudnnDropoutBackward)(
            handle, dropout, from, input, to, output, reserve, reserve_size);
    dropout_destroy(dropout);
    dnn_tensor_destroy(from);
    dnn_tensor_destroy(to);
    return dnn_noted(status);
}
