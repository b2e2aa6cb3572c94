/*
 * cuSPARSE's descriptors, and what turns its calls into problems. The sources in this folder are
 * built into both the guest's library and the software device, each of which takes the steps.
 */
#pragma once

#include "api/cusparse/rules.h"

/* Of any vector or matrix. Its format tells which, and is none once it has been destroyed. */
struct sparse_descriptor {
    struct sparse_operand operand;
    uint64_t arrays[SPARSE_ARRAYS];
};

struct cusparseMatDescr {
    int32_t kind, fill, diagonal, base;
};

/* Behind the descriptor or "info" of a routine that has a plan. */
struct sparse_state {
    struct sparse_progress progress;
    int64_t products;
    void *kept; /* by whoever takes the steps */
};

struct sparse_call {
    cusparseHandle_t handle;
    struct sparse_problem problem;
    struct sparse_addresses addresses;
    const void *alpha, *beta;
    struct sparse_state *state;
    cusparseStatus_t refusal; /* for arguments that the problem does not hold */
};

/* Each side defines these four. A step has been checked, and its outcome may be NULL. */
cusparseStatus_t sparse_side_step(const struct sparse_call *call, enum sparse_step step,
                                  struct sparse_outcome *outcome);
cusparseStatus_t sparse_side_forget(void *kept);
bool sparse_side_has_device_scalars(cusparseHandle_t handle);
void sparse_side_explain(const char *unsupported);

/* With no batch, and no blocks. */
struct sparse_descriptor sparse_entries(enum sparse_format format, int64_t rows, int64_t columns,
                                        int64_t count, const void *outer, const void *inner,
                                        const void *values, cusparseIndexType_t index_type,
                                        cusparseIndexBase_t base, cudaDataType type);
struct sparse_descriptor sparse_matrix(int64_t rows, int64_t columns, int64_t leading,
                                       const void *values, cudaDataType type,
                                       cusparseOrder_t order);
struct sparse_descriptor sparse_vector(int64_t size, const void *values, cudaDataType type);

/* NULL unless it has one of these formats. */
struct sparse_descriptor *sparse_descriptor_of(const void *handle, uint32_t formats);

cusparseStatus_t sparse_state_create(void *result);
cusparseStatus_t sparse_state_destroy(void *state);

void sparse_give(struct sparse_call *call, int place, struct sparse_descriptor descriptor);

cusparseStatus_t sparse_step(struct sparse_call call, enum sparse_step step, const void *buffer,
                             struct sparse_outcome *outcome);
cusparseStatus_t sparse_size(struct sparse_call call, size_t *size);
cusparseStatus_t sparse_run(struct sparse_call call, const void *buffer);

/* For a step whose count goes to the host or the device, as the handle is set. */
cusparseStatus_t sparse_count(struct sparse_call call, enum sparse_step step, const void *buffer,
                              int *count);

/* For the older routines. */
struct sparse_descriptor sparse_older_entries(enum sparse_format format, int rows, int columns,
                                              int64_t count, const int *outer, const int *inner,
                                              const void *values, cusparseIndexBase_t base,
                                              cudaDataType type);

/* Gives its index base. Makes the call fail unless it describes a general matrix. */
cusparseIndexBase_t sparse_base_of(struct sparse_call *call, cusparseMatDescr_t descriptor);

/* clang-format off */
#define SPARSE_TYPE_OF(T) \
    _Generic((T){0}, float: CUDA_R_32F, double: CUDA_R_64F, cuComplex: CUDA_C_32F, default: CUDA_C_64F)
/* clang-format on */
