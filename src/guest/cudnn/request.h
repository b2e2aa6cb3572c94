/* One of the older calls, with the program's own handles and pointers, on its way to the worker. */
#pragma once

#include "api/cudnn/work.h"

struct dnn_request {
    const char *function;
    enum dnn_routine routine;
    const void *scalars[DNN_SCALARS];
    void *descriptors[DNN_KINDS];
    struct {
        const void *address;
        cudnnTensorDescriptor_t shape;
    } operands[DNN_OPERANDS];
    unsigned mode, variant;
    size_t workspace_size, reserve_size;
    double epsilon, average_factor;
};

/* In a function named bare_NAME. */
#define DNN_REQUEST(...) \
    (&(struct dnn_request){.function = &__func__[sizeof "bare_" - 1], .routine = __VA_ARGS__})

/* Members of a request's operands. A tensor named x has its descriptor in x_shape. */
#define TENSOR(place, name) [DNN_##place] = {name, name##_shape}
#define SHAPE(place, name) [DNN_##place].shape = name##_shape
#define AT(place, name) [DNN_##place].address = name

#define ADDRESS(request, place) ((void *)(request)->operands[DNN_##place].address)

/* Reads all but its scalars and addresses. */
cudnnStatus_t dnn_request_gather(const struct dnn_request *request, struct dnn_work *work);

/* The status for the program. It names a function that the host's library lacks. */
cudnnStatus_t dnn_request_conclude(const struct dnn_request *request, cudnnStatus_t status);

cudnnStatus_t dnn_request_submit(cudnnHandle_t handle, const struct dnn_request *request);
cudnnStatus_t dnn_request_measure(cudnnHandle_t handle, size_t *size,
                                  const struct dnn_request *request);
