/* Routines on vectors. Each typed form is a case of the one that takes its types as arguments. */
#include <string.h>

#include "softgpu/cublas/level1.h"

static cublasStatus_t scal(cublasHandle_t handle, int64_t n, struct number alpha, struct vector x)
{
    bool is_mixed = is_complex_type(x.type) && !is_complex_type(alpha.type);
    n = x.increment > 0 ? n : 0;
    SUBMIT(.name = is_mixed ? by_precision(alpha.type, "Csscal", "Zdscal", NULL, NULL)
                            : IN_PRECISION(x.type, "scal"),
           .arguments = "na0", LENGTH, .scalar_count = 1, .scalars = {alpha},
           .operands = {elements_of(x, n, OPERAND_WRITTEN)})
}

static cublasStatus_t axpy(cublasHandle_t handle, int64_t n, struct number alpha, struct vector x,
                           struct vector y)
{
    SUBMIT(.name = IN_PRECISION(x.type, "axpy"), .arguments = "na01", LENGTH, .scalar_count = 1,
           .scalars = {alpha},
           .operands = {elements_of(x, n, 0), elements_of(y, n, OPERAND_WRITTEN)})
}

/* These two keep every bit, in any format. */
static void copy_bytes(const struct routine *routine, const struct instance *instance)
{
    struct view x = instance->operands[0], y = instance->operands[1];
    memmove(y.bytes, x.bytes, (size_t)routine->n * x.element->size);
}

static void swap_bytes(const struct routine *routine, const struct instance *instance)
{
    struct view x = instance->operands[0], y = instance->operands[1];
    for (size_t i = 0, size = (size_t)routine->n * x.element->size; i < size; i++) {
        uint8_t byte = x.bytes[i];
        x.bytes[i] = y.bytes[i];
        y.bytes[i] = byte;
    }
}

static cublasStatus_t move(cublasHandle_t handle, int64_t n, struct vector x, struct vector y,
                           bool swaps)
{
    if (!is_floating_type(x.type) || y.type != x.type)
        return refuse_types(handle);
    SUBMIT(.run = swaps ? swap_bytes : copy_bytes, LENGTH,
           .operands = {elements_of(x, n, swaps ? OPERAND_WRITTEN : 0),
                        elements_of(y, n, OPERAND_WRITTEN)})
}

static cublasStatus_t dot(cublasHandle_t handle, int64_t n, struct vector x, struct vector y,
                          struct number result, bool conjugates)
{
    SUBMIT(.name = conjugates ? by_precision(x.type, "Sdot", "Ddot", "Cdotc", "Zdotc")
                              : by_precision(x.type, "Sdot", "Ddot", "Cdotu", "Zdotu"),
           .arguments = "n01", LENGTH, .has_result = true, .result = result,
           .operands = {elements_of(x, n, 0), elements_of(y, n, 0)})
}

/* For one vector, an increment below 1 counts as empty. */
static cublasStatus_t reduce(cublasHandle_t handle, const char *name, int64_t n, struct vector x,
                             struct number result)
{
    if (!is_floating_type(x.type))
        return refuse_types(handle);
    if (handle && !result.pointer)
        return CUBLAS_STATUS_INVALID_VALUE;
    n = x.increment > 0 ? n : 0;
    SUBMIT(.name = name, .arguments = "n0", LENGTH, .has_result = true, .result = result,
           .operands = {elements_of(x, n, 0)})
}

/* clang-format off */
#define NORM_NAME(type, stem) by_precision(type, "S" stem, "D" stem, "Sc" stem, "Dz" stem)
#define SEARCH_NAME(type, stem) by_precision(type, "Is" stem, "Id" stem, "Ic" stem, "Iz" stem)

/* NOLINTBEGIN(bugprone-macro-parentheses): Int, T and S are types */
#define SCAL_BY(function, _, Int, T, S) \
    cublasStatus_t function(cublasHandle_t handle, Int n, const S *alpha, T *x, Int incx) \
    { return scal(handle, n, NUMBER(alpha), TYPED(x)); }
#define SCAL(function, _, Int, T) SCAL_BY(function, _, Int, T, T)
#define SCAL_EX(function, _, Int, ...) \
    cublasStatus_t function(cublasHandle_t handle, Int n, const void *alpha, \
                            cudaDataType alpha_type, void *x, cudaDataType x_type, Int incx, \
                            cudaDataType execution) \
    IF_TYPES(executes_in(x_type, execution) && alpha_type == execution, \
             scal(handle, n, UNTYPED_NUMBER(alpha), UNTYPED(x)))

#define AXPY(function, _, Int, T) \
    cublasStatus_t function(cublasHandle_t handle, Int n, const T *alpha, const T *x, Int incx, \
                            T *y, Int incy) \
    { return axpy(handle, n, NUMBER(alpha), TYPED(x), TYPED(y)); }
#define AXPY_EX(function, _, Int, ...) \
    cublasStatus_t function(cublasHandle_t handle, Int n, const void *alpha, \
                            cudaDataType alpha_type, const void *x, cudaDataType x_type, Int incx, \
                            void *y, cudaDataType y_type, Int incy, cudaDataType execution) \
    IF_TYPES(executes_in(x_type, execution) && y_type == x_type && alpha_type == execution, \
             axpy(handle, n, UNTYPED_NUMBER(alpha), UNTYPED(x), UNTYPED(y)))

#define MOVE(function, Int, X, T, swaps) \
    cublasStatus_t function(cublasHandle_t handle, Int n, X *x, Int incx, T *y, Int incy) \
    { return move(handle, n, TYPED(x), TYPED(y), swaps); }
#define COPY(function, _, Int, T) MOVE(function, Int, const T, T, false)
#define SWAP(function, _, Int, T) MOVE(function, Int, T, T, true)
#define MOVE_EX(function, _, Int, X, swaps) \
    cublasStatus_t function(cublasHandle_t handle, Int n, X *x, cudaDataType x_type, Int incx, \
                            void *y, cudaDataType y_type, Int incy) \
    { return move(handle, n, UNTYPED(x), UNTYPED(y), swaps); }

#define DOT_AS(function, Int, T, conjugates) \
    cublasStatus_t function(cublasHandle_t handle, Int n, const T *x, Int incx, const T *y, \
                            Int incy, T *result) \
    { return dot(handle, n, TYPED(x), TYPED(y), NUMBER(result), conjugates); }
#define DOT(function, _, Int, T) DOT_AS(function, Int, T, false)
#define DOTC(function, _, Int, T) DOT_AS(function, Int, T, true)
#define DOT_EX(function, _, Int, conjugates) \
    cublasStatus_t function(cublasHandle_t handle, Int n, const void *x, cudaDataType x_type, \
                            Int incx, const void *y, cudaDataType y_type, Int incy, void *result, \
                            cudaDataType result_type, cudaDataType execution) \
    IF_TYPES(is_dot(x_type, y_type, result_type, execution), \
             dot(handle, n, UNTYPED(x), UNTYPED(y), UNTYPED_NUMBER(result), conjugates))

#define REDUCE(function, name, Int, T, S) \
    cublasStatus_t function(cublasHandle_t handle, Int n, const T *x, Int incx, S *result) \
    { return reduce(handle, name, n, TYPED(x), NUMBER(result)); }
#define NORM(function, name, Int, T) REDUCE(function, name, Int, T, REAL(T))
#define SEARCH(function, name, Int, T) REDUCE(function, name, Int, T, Int)
#define NORM_EX(function, _, Int, stem, types_fit) \
    cublasStatus_t function(cublasHandle_t handle, Int n, const void *x, cudaDataType x_type, \
                            Int incx, void *result, cudaDataType result_type, \
                            cudaDataType execution) \
    IF_TYPES(types_fit, reduce(handle, NORM_NAME(x_type, stem), n, UNTYPED(x), \
                               UNTYPED_NUMBER(result)))
#define SEARCH_EX(function, _, Int, stem) \
    cublasStatus_t function(cublasHandle_t handle, Int n, const void *x, cudaDataType x_type, \
                            Int incx, Int *result) \
    { return reduce(handle, SEARCH_NAME(x_type, stem), n, UNTYPED(x), NUMBER(result)); }
/* NOLINTEND(bugprone-macro-parentheses) */

#define NORMS(name) REAL_TYPES(NORM, name) \
    BOTH_WIDTHS(NORM, Sc##name, cuComplex) BOTH_WIDTHS(NORM, Dz##name, cuDoubleComplex)
#define SEARCHES(name) BOTH_WIDTHS(SEARCH, Is##name, float) BOTH_WIDTHS(SEARCH, Id##name, double) \
    BOTH_WIDTHS(SEARCH, Ic##name, cuComplex) BOTH_WIDTHS(SEARCH, Iz##name, cuDoubleComplex)

ALL_TYPES(SCAL, scal)
BOTH_WIDTHS(SCAL_BY, Csscal, cuComplex, float)
BOTH_WIDTHS(SCAL_BY, Zdscal, cuDoubleComplex, double)
BOTH_WIDTHS(SCAL_EX, ScalEx, )
ALL_TYPES(AXPY, axpy)
BOTH_WIDTHS(AXPY_EX, AxpyEx, )
ALL_TYPES(COPY, copy)
BOTH_WIDTHS(MOVE_EX, CopyEx, const void, false)
ALL_TYPES(SWAP, swap)
BOTH_WIDTHS(MOVE_EX, SwapEx, void, true)
REAL_TYPES(DOT, dot)
COMPLEX_TYPES(DOT, dotu)
COMPLEX_TYPES(DOTC, dotc)
BOTH_WIDTHS(DOT_EX, DotEx, false)
BOTH_WIDTHS(DOT_EX, DotcEx, true)
NORMS(nrm2)
BOTH_WIDTHS(NORM_EX, Nrm2Ex, "nrm2", is_norm(x_type, result_type, execution))
NORMS(asum)
BOTH_WIDTHS(NORM_EX, AsumEx, "asum", is_sum(x_type, result_type, execution))
SEARCHES(amax)
BOTH_WIDTHS(SEARCH_EX, IamaxEx, "amax")
SEARCHES(amin)
BOTH_WIDTHS(SEARCH_EX, IaminEx, "amin")
/* clang-format on */
