/* What the routines on vectors share with the rotations. */
#pragma once

#include "softgpu/cublas/routine.h"

struct vector {
    const void *pointer;
    cudaDataType type;
    int64_t increment;
};

/* A negative length counts as empty. */
static inline struct operand elements_of(struct vector x, int64_t n, unsigned flags)
{
    return vector_operand(x.type, x.pointer, n > 0 ? n : 0, x.increment, flags | OPERAND_ANY_STEP);
}

/* clang-format off */
#define LENGTH .n = n > 0 ? saturated(n) : 0

/* These take the type of x from its pointer, or else from x_type. */
#define TYPED(x) ((struct vector){x, TYPE_OF(__typeof__(*(x))), inc##x})
#define UNTYPED(x) ((struct vector){x, x##_type, inc##x})
#define UNTYPED_NUMBER(x) ((struct number){x, x##_type})

/* The body of an entry point that takes its types as arguments. */
#define IF_TYPES(fit, call) { return (fit) ? (call) : refuse_types(handle); }
/* clang-format on */
