/* Tensor descriptors live in the guest, and travel with the calls that use them. */
#pragma once

#include "api/cudnn/tensor.h"

/* NULL for anything but a live one. Its rank is 0 until it is set. */
const struct dnn_tensor *dnn_tensor_of(cudnnTensorDescriptor_t handle);

/* Replaces what it holds, with no check. */
cudnnStatus_t dnn_tensor_store(cudnnTensorDescriptor_t handle, const struct dnn_tensor *tensor);
