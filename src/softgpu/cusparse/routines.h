/* What each routine does to one member of its batch. Numbers are summed in double precision. */
#pragma once

#include "softgpu/cusparse/entries.h"

/* What it may allocate. The caller zeroes and frees it. */
struct scratch {
    struct entries a, b, c;
    double complex *column;
};

/* False if the context has faulted. */
typedef bool sparse_routine(struct sparse_task *task, struct scratch *scratch);

sparse_routine sparse_multiply, sparse_sample, sparse_multiply_sparse, sparse_add, sparse_solve;
sparse_routine sparse_to_dense, sparse_from_dense, sparse_gather, sparse_convert, sparse_sort,
    sparse_count_up;
