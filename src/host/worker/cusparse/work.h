/* One step of a checked problem, in the form that the host's cuSPARSE takes. */
#pragma once

#include "api/cusparse/rules.h"
#include "generated/api/cusparse/host.h"

/* Calls one of the library's functions, if it has that. */
#define HOST(name, ...)                                                       \
    (host_cusparse.cusparse##name ? host_cusparse.cusparse##name(__VA_ARGS__) \
                                  : CUSPARSE_STATUS_NOT_SUPPORTED)

/* The library's descriptors of a problem's operands. Those of the older routines hold no arrays. */
struct sparse_descriptors {
    void *operands[SPARSE_OPERANDS];
    cusparseMatDescr_t older[SPARSE_OPERANDS];
};

struct sparse_work {
    cusparseHandle_t handle;
    const struct sparse_problem *problem;
    void *arrays[SPARSE_OPERANDS][SPARSE_ARRAYS];
    struct sparse_descriptors descriptors;
    void *state; /* the library's, if the routine has a plan */
    const void *alpha, *beta;
    void *buffer;
    size_t size; /* of the buffer, which measuring sets */
    int *result;
    int64_t count;
};

/* Destroy them even if this fails. */
cusparseStatus_t sparse_describe(struct sparse_work *work);
void sparse_descriptors_destroy(const struct sparse_problem *problem,
                                const struct sparse_descriptors *descriptors);

/* Points descriptors of the same problem at the work's arrays. */
cusparseStatus_t sparse_repoint(const struct sparse_work *work);

/* Both do nothing for a routine with no plan. */
cusparseStatus_t sparse_state_open(int32_t routine, void **state);
cusparseStatus_t sparse_state_close(int32_t routine, void *state);

cusparseStatus_t sparse_generic_step(struct sparse_work *work, enum sparse_step step);
cusparseStatus_t sparse_older_step(struct sparse_work *work, enum sparse_step step);
