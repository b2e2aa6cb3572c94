/* The older calls' descriptors, besides a tensor's. Each is a tag, and then what travels. */
#pragma once

#include <string.h>

#include "api/cudnn/descriptors.h"
#include "guest/cudnn/library.h"

#define DNN_TAG(kind) DESCRIPTOR_TAG('d', 'c', kind)

/* NULL unless it is a live one of this kind. */
static inline void *dnn_contents(const void *handle, enum dnn_kind kind)
{
    uint64_t *tag = descriptor_of(handle, DNN_TAG(kind));
    return tag ? tag + 1 : NULL;
}

static inline cudnnStatus_t dnn_create(void *made, enum dnn_kind kind, const void *fresh,
                                       size_t size)
{
    cudnnStatus_t status = dnn_descriptor_create(made, DNN_TAG(kind), sizeof(uint64_t) + size);
    if (!status)
        memcpy(dnn_contents(*(void **)made, kind), fresh, size);
    return status;
}

#define DNN_CREATE(made, kind, type, ...) \
    dnn_create(made, kind, &(struct type){__VA_ARGS__}, sizeof(struct type))

static inline bool dnn_all_at_least(const int *values, int count, int least)
{
    for (int i = 0; values && i < count; i++)
        if (values[i] < least)
            return false;
    return values;
}

static inline bool dnn_is_real(cudnnDataType_t type)
{
    return type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_DOUBLE || type == CUDNN_DATA_HALF;
}

static inline cudnnStatus_t dnn_out_of_range(void)
{
    return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "an argument is missing or out of range");
}

static inline void dnn_give_first(int *to, const int32_t *from, int count, int wanted)
{
    for (int i = 0; i < count && i < wanted; i++)
        to[i] = from[i];
}

/* Stores each value through its own pointer. */
static inline cudnnStatus_t dnn_give_each(int *const *to, const int32_t *from, int count)
{
    for (int i = 0; i < count; i++) {
        if (!to[i])
            return dnn_out_of_range();
        *to[i] = from[i];
    }
    return CUDNN_STATUS_SUCCESS;
}

/* How many places a window has along one dimension. 0 if there are none, or too many. */
static inline int dnn_window_places(int64_t size, int64_t pad, int64_t window, int64_t stride)
{
    int64_t spare = size + 2 * pad - window;
    return spare < 0 || spare / stride >= INT_MAX ? 0 : (int)(spare / stride + 1);
}
