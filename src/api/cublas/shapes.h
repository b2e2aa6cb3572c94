/* The spans of BLAS's operands, for the descriptions in this folder. Matrices are column-major. */
#pragma once

#include <cublas_v2.h>

#include "protocol/span.h"

enum {
    ROTATION_LENGTH = 5, /* of a modified rotation's parameters */
    LARGEST_DIRECT_INVERSE = 32,
};

/* Not every routine that takes 64 bits can use them. */
static inline struct span repeated(struct span span, wide count, wide step)
{
    return span_doubted(span_repeat(span, count, step),
                        span.end > INT32_MAX || count > INT32_MAX || step > INT32_MAX);
}

/* A negative increment starts from the far end of the same elements. Level 1 takes 0 too. */
static inline struct span run(wide length, wide increment)
{
    return repeated(span_of(1), length, increment < 0 ? -increment : increment);
}

static inline struct span vector(wide length, wide increment)
{
    return span_doubted(run(length, increment), !increment);
}

static inline struct span matrix(wide rows, wide columns, wide leading)
{
    return span_doubted(repeated(span_of(rows), columns, leading), leading < 1 || leading < rows);
}

/* The diagonals of a matrix, with one in each row. */
static inline struct span band(wide below, wide above, wide columns, wide leading)
{
    return span_doubted(matrix(below + above + 1, columns, leading), below < 0 || above < 0);
}

/* One triangle of a matrix, with no gaps between its columns. */
static inline struct span packed(wide order)
{
    return run(order < 0 ? order : order * (order + 1) / 2, 1);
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

/* An array of pointers, each to such a member. Only the device follows them. */
static inline struct span pointers(struct span member, wide count)
{
    return span_doubted(span_of(count), member.is_doubtful || count > INT32_MAX);
}
