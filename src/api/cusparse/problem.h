/*
 * The one form that every cuSPARSE call takes: a routine, up to three operands, and their arrays.
 * The guest sends it to the worker, and the software device computes from it.
 */
#pragma once

#define DISABLE_CUSPARSE_DEPRECATED
#include <cusparse.h>

#include "protocol/span.h"

enum sparse_routine {
    SPARSE_SOLVE_VECTOR,
    SPARSE_SOLVE_MATRIX,
    SPARSE_MULTIPLY_VECTOR,
    SPARSE_MULTIPLY_MATRIX,
    SPARSE_MULTIPLY_SPARSE,
    SPARSE_SAMPLE,
    SPARSE_TO_DENSE,
    SPARSE_FROM_DENSE,
    SPARSE_GATHER,
    SPARSE_SCATTER,
    /* The rest are older, and take 32-bit sizes in place of descriptors. */
    SPARSE_BLOCK_SOLVE_VECTOR,
    SPARSE_BLOCK_SOLVE_MATRIX,
    SPARSE_BLOCK_MULTIPLY_VECTOR,
    SPARSE_BLOCK_MULTIPLY_MATRIX,
    SPARSE_ADD,
    SPARSE_TRANSPOSE,
    SPARSE_COMPRESS,
    SPARSE_EXPAND,
    SPARSE_SORT_BY_ROW, /* of C, whose values are the permutation */
    SPARSE_SORT_BY_COLUMN,
    SPARSE_COUNT_UP,
    SPARSE_ROUTINES,
};

/* The calls that make up a routine, in their order. */
enum sparse_step {
    STEP_MEASURE, /* the buffer's size */
    STEP_ANALYSE, /* or count the result's entries */
    STEP_MEASURE_PRODUCT,
    STEP_COMPUTE_PRODUCT,
    STEP_RUN,
    STEP_FIND_PIVOT,
    SPARSE_STEPS,
};

enum sparse_format {
    FORMAT_NONE,
    FORMAT_CSR = CUSPARSE_FORMAT_CSR,
    FORMAT_CSC = CUSPARSE_FORMAT_CSC,
    FORMAT_COO = CUSPARSE_FORMAT_COO,
    FORMAT_BSR = CUSPARSE_FORMAT_BSR,
    FORMAT_SPARSE_VECTOR = 16, /* as COO with one column */
    FORMAT_VECTOR,
    FORMAT_MATRIX,
};

enum {
    SPARSE_A,
    SPARSE_B,
    SPARSE_C, /* the result */
    SPARSE_OPERANDS,
};

enum {
    ARRAY_OUTER, /* offsets, or the rows of COO */
    ARRAY_INNER,
    ARRAY_VALUES,
    SPARSE_ARRAYS,
};

/* None of these structures has padding, so they can be compared and hashed as bytes. */
struct sparse_operand {
    int64_t rows, columns, count; /* of blocks, in BSR */
    int64_t block_rows, block_columns, leading;
    int64_t strides[SPARSE_ARRAYS];
    int32_t format, type, index_type, base, order, batch, fill, diagonal;
};

struct sparse_problem {
    struct sparse_operand operands[SPARSE_OPERANDS];
    int32_t routine, operations[2], compute_type, algorithm, moves_values;
};

struct sparse_addresses {
    uint64_t arrays[SPARSE_OPERANDS][SPARSE_ARRAYS];
    uint64_t buffer;
    uint64_t result; /* for a count, if scalars are on the device */
};

struct sparse_outcome {
    uint64_t size; /* of the buffer; a sparse product is also told it */
    int64_t count; /* of entries or products, or a pivot's place */
};

/* 0 for one that cuSPARSE does not compute with. */
static inline unsigned sparse_type_size(int32_t type)
{
    static const uint8_t sizes[] = {
        [CUDA_R_8I] = 1,   [CUDA_R_16F] = 2, [CUDA_R_16BF] = 2, [CUDA_R_32I] = 4, [CUDA_R_32F] = 4,
        [CUDA_C_16BF] = 4, [CUDA_C_16F] = 4, [CUDA_R_64F] = 8,  [CUDA_C_32F] = 8, [CUDA_C_64F] = 16,
    };
    return (uint32_t)type < sizeof sizes ? sizes[type] : 0;
}

static inline bool sparse_is_dense(const struct sparse_operand *operand)
{
    return operand->format == FORMAT_VECTOR || operand->format == FORMAT_MATRIX;
}

static inline bool sparse_has_offsets(const struct sparse_operand *operand)
{
    return operand->format == FORMAT_CSR || operand->format == FORMAT_CSC ||
           operand->format == FORMAT_BSR;
}

static inline bool sparse_is_by_rows(const struct sparse_operand *operand)
{
    return sparse_is_dense(operand) ? operand->order == CUSPARSE_ORDER_ROW
                                    : operand->format != FORMAT_CSC;
}

/* How many rows it has if it is stored by rows, or else columns; and the length of each. */
static inline int64_t sparse_lines(const struct sparse_operand *operand)
{
    return sparse_is_by_rows(operand) ? operand->rows : operand->columns;
}

static inline int64_t sparse_line_length(const struct sparse_operand *operand)
{
    return sparse_is_by_rows(operand) ? operand->columns : operand->rows;
}

static inline unsigned sparse_element_size(const struct sparse_operand *operand, int array)
{
    if (array == ARRAY_VALUES)
        return sparse_type_size(operand->type);
    return operand->index_type == CUSPARSE_INDEX_64I   ? sizeof(int64_t)
           : operand->index_type == CUSPARSE_INDEX_32I ? sizeof(int32_t)
                                                       : sizeof(uint16_t);
}

/* In elements, of one member of the batch. */
static inline struct span sparse_array(const struct sparse_operand *operand, int array)
{
    if (!operand->format || (sparse_is_dense(operand) && array != ARRAY_VALUES) ||
        (operand->format == FORMAT_SPARSE_VECTOR && array == ARRAY_INNER))
        return span_of(0);
    if (sparse_is_dense(operand))
        return span_repeat(span_of(sparse_line_length(operand)), sparse_lines(operand),
                           operand->leading);
    if (array == ARRAY_VALUES)
        return span_of((wide)span_bound((wide)operand->block_rows * operand->block_columns) *
                       operand->count);
    bool is_offsets = array == ARRAY_OUTER && sparse_has_offsets(operand);
    return span_of(is_offsets ? (wide)sparse_lines(operand) + 1 : operand->count);
}

/* Of the whole batch. */
static inline struct span sparse_bytes(const struct sparse_operand *operand, int array)
{
    struct span all =
        span_repeat(sparse_array(operand, array), operand->batch, operand->strides[array]);
    return span_in_bytes(span_with_size(all, sparse_element_size(operand, array)));
}

/* In numbers, after the operation. */
static inline wide sparse_height(const struct sparse_operand *operand, int32_t operation)
{
    return operation ? (wide)operand->columns * operand->block_columns
                     : (wide)operand->rows * operand->block_rows;
}

static inline wide sparse_width(const struct sparse_operand *operand, int32_t operation)
{
    return sparse_height(operand, !operation);
}
