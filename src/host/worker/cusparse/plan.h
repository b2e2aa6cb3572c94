/* What the worker keeps between the steps of one routine. */
#pragma once

#include "host/worker/accounting/quota.h"
#include "host/worker/cusparse/own_handle.h"

/* What the library was given in one step, and may use again in a later one. */
struct given {
    uint64_t addresses[SPARSE_OPERANDS * SPARSE_ARRAYS + 1];
    struct span spans[SPARSE_OPERANDS * SPARSE_ARRAYS + 1];
    unsigned count;
};

/* Only the dispatcher uses a guest's, between its making and its end. */
struct sparse_plan {
    int32_t routine;
    void *state;
    struct own_handle own; /* zeroed, unless it solves with blocks */
    struct charge transposed;
    struct sparse_progress progress;
    /* The state may refer to those of its analysis, so the later steps use the same. */
    struct sparse_descriptors descriptors;
    size_t size; /* of the analysis's buffer */
    struct given analysed, computed;
};

/* For any routine. Close it even if this fails. */
cusparseStatus_t sparse_plan_open(struct sparse_plan *plan, int32_t routine);
cusparseStatus_t sparse_plan_close(struct sparse_plan *plan);

/* Before an analysis, for the device memory that the library will then take by itself. */
cusparseStatus_t sparse_plan_charge(struct sparse_plan *plan, const struct sparse_problem *problem);
