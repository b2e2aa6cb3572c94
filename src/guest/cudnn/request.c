#include "guest/cudnn/request.h"

#include <stdio.h>

#include "api/cudnn/needs.h"
#include "forwarders.h"
#include "guest/cudnn/circumstances.h"
#include "guest/cudnn/descriptors.h"
#include "guest/cudnn/tensor.h"
#include "guest/extension.h"

#define PLACE(member)                                                           \
    {                                                                           \
        offsetof(struct dnn_work, member), sizeof((struct dnn_work *)0)->member \
    }

static const struct {
    uint16_t offset, size;
} places[DNN_KINDS] = {
    [DNN_FILTER] = PLACE(filter),
    [DNN_CONVOLUTION] = PLACE(convolution),
    [DNN_POOLING] = PLACE(pooling),
    [DNN_ACTIVATION] = PLACE(activation),
    [DNN_LRN] = PLACE(lrn),
    [DNN_OPERATION] = PLACE(operation),
    [DNN_REDUCTION] = PLACE(reduction),
    [DNN_TRANSFORMER] = PLACE(transformer),
};

_Static_assert(offsetof(struct dnn_work, unused) + sizeof(uint32_t) == sizeof(struct dnn_work),
               "no padding");

static cudnnStatus_t refuse_descriptor(void)
{
    return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "a descriptor is destroyed, or of another type");
}

cudnnStatus_t dnn_request_gather(const struct dnn_request *request, struct dnn_work *work)
{
    *work = (struct dnn_work){.routine = request->routine,
                              .mode = request->mode,
                              .variant = request->variant,
                              .workspace_size = request->workspace_size,
                              .reserve_size = request->reserve_size,
                              .epsilon = request->epsilon,
                              .average_factor = request->average_factor};
    for (int i = 0; i < DNN_TENSORS; i++) {
        const struct dnn_tensor *tensor = dnn_tensor_of(request->operands[i].shape);
        if (tensor)
            work->tensors[i] = *tensor;
        else if (request->operands[i].shape)
            return refuse_descriptor();
    }
    for (int i = 0; i < DNN_KINDS; i++) {
        if (!request->descriptors[i])
            continue;
        const void *contents = dnn_contents(request->descriptors[i], i);
        if (!contents)
            return refuse_descriptor();
        memcpy((char *)work + places[i].offset, contents, places[i].size);
        work->kinds |= 1U << i;
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t dnn_request_conclude(const struct dnn_request *request, cudnnStatus_t status)
{
    if (!status)
        return status;
    if ((int)status != DNN_HOST_LACKS)
        return dnn_refuse(status, NULL);
    char text[150];
    snprintf(text, sizeof text, "With the host's cuDNN, %s", request->function);
    extension()->report_unsupported(text);
    return dnn_refuse(CUDNN_STATUS_NOT_SUPPORTED, "the host's cuDNN lacks this function");
}

static size_t scalar_size(const struct dnn_work *work)
{
    int32_t type = work->tensors[work->tensors[DNN_Y].rank ? DNN_Y : DNN_DX].type;
    if (work->routine == DNN_SET)
        return dnn_element_size(type);
    bool is_double = type == CUDNN_DATA_DOUBLE || work->operation.type == CUDNN_DATA_DOUBLE ||
                     work->reduction.type == CUDNN_DATA_DOUBLE;
    return is_double ? sizeof(double) : sizeof(float);
}

/* The library tells 0 and 1 from other scalars. */
static uint64_t blurred(uint64_t scalar, size_t size)
{
    union {
        uint64_t bytes;
        float single;
        double twice;
    } as = {scalar};
    double value = size == sizeof(double) ? as.twice : as.single;
    return value == 0 ? 0 : value == 1 ? 1 : 2;
}

static uint64_t hash_of(cudnnHandle_t handle, const struct dnn_request *request,
                        const struct dnn_work *work)
{
    struct {
        struct dnn_work work;
        uint64_t aliases; /* a bit for each pair of tensors */
    } key = {.work = *work};
    key.work.average_factor = 0;
    for (int i = 0; i < DNN_SCALARS; i++)
        key.work.scalars[i] = blurred(work->scalars[i], scalar_size(work));
    const void *addresses[DNN_OPERANDS];
    for (int i = 0; i < DNN_OPERANDS; i++) {
        addresses[i] = request->operands[i].address;
        for (int other = 0; i < DNN_TENSORS && other < i; other++)
            key.aliases = key.aliases << 1 | (addresses[i] == addresses[other]);
    }
    return circumstances_hash("", handle, &key, sizeof key, addresses, DNN_OPERANDS);
}

cudnnStatus_t dnn_request_submit(cudnnHandle_t handle, const struct dnn_request *request)
{
    if (!extension()->device_of(handle))
        return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "the handle is not a live one");
    struct dnn_work work;
    cudnnStatus_t status = dnn_request_gather(request, &work);
    if (status)
        return status;
    for (int i = 0; i < dnn_needs[request->routine].scalars; i++) {
        if (!request->scalars[i])
            return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "a scalar is missing");
        memcpy(&work.scalars[i], request->scalars[i], scalar_size(&work));
    }
    uint64_t hash = hash_of(handle, request, &work);
#define OF(place) ADDRESS(request, place)
    status = forward_dnn_compute(handle, &work, OF(X), OF(Y), OF(Z), OF(DX), OF(DY), OF(BIAS),
                                 OF(SCALE), OF(DSCALE), OF(DBIAS), OF(MEAN), OF(VARIANCE),
                                 OF(SAVED_MEAN), OF(SAVED_VARIANCE), OF(W), OF(THETA), OF(GRID),
                                 OF(DGRID), OF(WORKSPACE), OF(RESERVE), accepted_before(hash));
    return dnn_request_conclude(request, circumstances_note(hash, status));
}

cudnnStatus_t dnn_request_measure(cudnnHandle_t handle, size_t *size,
                                  const struct dnn_request *request)
{
    struct dnn_work work;
    cudnnStatus_t status = dnn_request_gather(request, &work);
    return status ? status
                  : dnn_request_conclude(request, forward_dnn_measure(handle, &work, size));
}
