/* The spans of BLAS's operands, for the descriptions in this folder. Matrices are column-major. */
#pragma once

#include <cublas_v2.h>

#include "protocol/span.h"

/* A negative increment starts from the far end of the same elements. Level 1 takes 0 too. */
static inline struct span run(wide length, wide increment)
{
    return span_repeat(span_of(1), length, increment < 0 ? -increment : increment);
}

static inline struct span vector(wide length, wide increment)
{
    return span_doubted(run(length, increment), !increment);
}

static inline struct span matrix(wide rows, wide columns, wide leading)
{
    return span_doubted(span_repeat(span_of(rows), columns, leading),
                        leading < 1 || leading < rows);
}

/* One that has these rows and columns once the operation is applied. */
static inline struct span operand(wide operation, wide rows, wide columns, wide leading)
{
    return operation == CUBLAS_OP_N ? matrix(rows, columns, leading)
                                    : matrix(columns, rows, leading);
}

/* The square one that multiplies an m by n matrix from this side. */
static inline struct span beside(wide side, wide m, wide n, wide leading)
{
    return side == CUBLAS_SIDE_LEFT ? matrix(m, m, leading) : matrix(n, n, leading);
}

/* An array of pointers, each to such a member. Only kernels follow them. */
static inline struct span pointers(struct span member, wide count)
{
    return span_doubted(span_of(count), member.is_doubtful);
}
