/* The formats and the orders of cuBLASLt's matrices. */
#pragma once

#include "softgpu/cublaslt/api.h"

/* As element_find, with FP8 and with bytes as results. Both saturate. */
const struct element *format_find(int32_t type);

static inline bool is_plain_order(const struct lt_layout *layout)
{
    return layout->order == CUBLASLT_ORDER_COL || layout->order == CUBLASLT_ORDER_ROW;
}

/* Whether cuBLAS's integers hold its sizes. */
bool layout_is_small(const struct lt_layout *layout);

/* Whether no two of its elements are at one place. */
bool layout_is_spread(const struct lt_layout *layout);

/* How it lies in memory: one in row order as its transpose, and a tiled one as a column a group. */
struct matrices layout_matrices(const struct lt_layout *layout, const void *address);

/* Of an element, in elements. CUBLASLT_ORDER_COL4_4R2_8C is not documented well enough for this. */
size_t layout_place(const struct lt_layout *layout, size_t row, size_t column);
