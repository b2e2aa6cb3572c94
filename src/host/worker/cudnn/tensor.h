/*
 * Makes the host library's tensor descriptor from a guest's. A call that does so uses
 * cudnn{Create,Destroy}TensorDescriptor and cudnnSetTensorNdDescriptor.
 */
#pragma once

#include "api/cudnn/tensor.h"

/* It checks every value. After a failure, there is nothing to destroy and it gives NULL. */
cudnnStatus_t dnn_tensor_make(const struct dnn_tensor *tensor, cudnnTensorDescriptor_t *made);

/* Takes NULL too. */
void dnn_tensor_destroy(cudnnTensorDescriptor_t made);
