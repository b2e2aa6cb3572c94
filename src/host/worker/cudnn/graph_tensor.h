/* What the worker must know of a graph's tensor, to confine its operand. A zeroed one is unset. */
#pragma once

#include "api/cudnn/graph_attributes.h"
#include "protocol/span.h"

struct graph_tensor {
    uint32_t given; /* a bit for each attribute */
    int32_t type;
    bool is_virtual, is_by_value, is_ragged, is_written;
    int64_t uid, alignment, vector_count;
    int64_t rank, stride_count, dimensions[DNN_MOST_RANK], strides[DNN_MOST_RANK];
};

/*
 * Takes any attribute whose values are in range, as the library gets them. False if a tensor's
 * comes twice, as the library might keep parts of both.
 */
bool graph_tensor_note(struct graph_tensor *tensor, int64_t name, const int64_t *values,
                       int64_t count);

/* Refuses one that has no span, and one passed by value that is more than a word. */
cudnnStatus_t graph_tensor_check(const struct graph_tensor *tensor);

struct span graph_tensor_bytes(const struct graph_tensor *tensor);
