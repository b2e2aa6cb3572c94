/*
 * How running work reaches a problem's arrays. Whatever fails here has faulted the context, and
 * gives NULL or false.
 */
#pragma once

#include "api/cusparse/rules.h"
#include "softgpu/cublas/element.h"
#include "softgpu/driver/core/context.h"

/* One member of the batch. */
struct sparse_task {
    struct context *context;
    const struct sparse_problem *problem;
    const struct sparse_addresses *addresses;
    enum sparse_step step;
    int member;
    double complex alpha, beta;
    int64_t count; /* what it finds out */
};

/* A vector or matrix, as it is after its operation. */
struct dense {
    uint8_t *bytes;
    const struct element *element;                /* NULL for a type that can only be moved */
    int64_t rows, columns, row_step, column_step; /* the steps are in bytes */
    bool is_conjugated;
};

uint8_t *task_reach(const struct sparse_task *task, uint64_t address, size_t size, int64_t length,
                    bool writing);

/* The first elements of an array. The result's may be written. */
uint8_t *task_array(const struct sparse_task *task, int place, int array, int64_t length);

/* Zeroed, from calloc. */
void *task_allocate(const struct sparse_task *task, int64_t count, size_t size);

bool task_fault(const struct sparse_task *task, CUresult fault, const char *text);

int32_t task_operation(const struct sparse_task *task, int place);

bool dense_reach(const struct sparse_task *task, int place, struct dense *dense);
uint8_t *dense_at(const struct dense *dense, int64_t row, int64_t column);
double complex dense_get(const struct dense *dense, int64_t row, int64_t column);
