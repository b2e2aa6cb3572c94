/* Makes the host library's descriptors for one of the older calls, for the length of that call. */
#pragma once

#include "api/cudnn/work.h"
#include "generated/api/cudnn/host.h"

/* Calls a function that the host's library may lack. */
#define DNN_HOST(function, ...) \
    (host_cudnn.function ? host_cudnn.function(__VA_ARGS__) : (cudnnStatus_t)DNN_HOST_LACKS)

/* NULL for each that was not given. */
struct dnn_descriptors {
    cudnnTensorDescriptor_t tensors[DNN_TENSORS];
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;
    cudnnPoolingDescriptor_t pooling;
    cudnnActivationDescriptor_t activation;
    cudnnLRNDescriptor_t lrn;
    cudnnOpTensorDescriptor_t operation;
    cudnnReduceTensorDescriptor_t reduction;
    cudnnSpatialTransformerDescriptor_t transformer;
};

/* It refuses work that lacks a descriptor, or has an unknown value. Finish it even then. */
cudnnStatus_t dnn_descriptors_make(struct dnn_descriptors *made, const struct dnn_work *work);

/* Destroys them, and passes on the call's status. */
cudnnStatus_t dnn_descriptors_finish(const struct dnn_descriptors *made, cudnnStatus_t status);
