/* Turns the backend API's tensors, operations and graphs into steps, and checks them meanwhile. */
#pragma once

#include "softgpu/cudnn/attributes.h"
#include "softgpu/cudnn/steps.h"

struct dnn_graph {
    struct steps steps; /* whose operands have no addresses yet */
    int tensor_count;
    const struct backend *tensors[MOST_WORK_OPERANDS]; /* the descriptor of each operand */
};

cudnnStatus_t graph_read_tensor(const struct backend *descriptor, struct tensor *tensor);

/* The operations may come in any order. */
cudnnStatus_t graph_read(const union attribute_value *operations, int64_t count,
                         struct dnn_graph *graph);

/* Gives the operands the addresses and values in a variant pack. */
cudnnStatus_t graph_bind(struct dnn_graph *graph, const struct backend *pack);
