#include "host/worker/cudnn/tensor.h"

#include "generated/api/cudnn/host.h"

cudnnStatus_t dnn_tensor_make(const struct dnn_tensor *tensor, cudnnTensorDescriptor_t *made)
{
    cudnnTensorDescriptor_t fresh = NULL;
    cudnnStatus_t status = dnn_tensor_check(tensor);
    if (!status)
        status = host_cudnn.cudnnCreateTensorDescriptor(&fresh);
    if (!status)
        status = host_cudnn.cudnnSetTensorNdDescriptor(fresh, tensor->type, tensor->rank,
                                                       tensor->dimensions, tensor->strides);
    if (status)
        dnn_tensor_destroy(fresh);
    *made = status ? NULL : fresh;
    return status;
}

void dnn_tensor_destroy(cudnnTensorDescriptor_t made)
{
    if (made)
        host_cudnn.cudnnDestroyTensorDescriptor(made);
}
