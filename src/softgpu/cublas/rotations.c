/* Givens rotations, plain and modified: making them, and applying them to two vectors. */
#include "softgpu/cublas/level1.h"

static cublasStatus_t rot(cublasHandle_t handle, int64_t n, struct vector x, struct vector y,
                          struct number cosine, struct number sine)
{
    SUBMIT(.name = is_complex_type(sine.type)
                       ? IN_PRECISION(x.type, "rot")
                       : by_precision(x.type, "Srot", "Drot", "Csrot", "Zdrot"),
           .arguments = "n01ab", LENGTH, .scalar_count = 2, .scalars = {cosine, sine},
           .operands = {elements_of(x, n, OPERAND_WRITTEN), elements_of(y, n, OPERAND_WRITTEN)})
}

static cublasStatus_t rotm(cublasHandle_t handle, int64_t n, struct vector x, struct vector y,
                           const void *parameters)
{
    SUBMIT(.name = IN_PRECISION(x.type, "rotm"), .arguments = "n012", LENGTH,
           .operands = {elements_of(x, n, OPERAND_WRITTEN), elements_of(y, n, OPERAND_WRITTEN),
                        run_operand(x.type, parameters, ROTATION_LENGTH, OPERAND_BY_MODE)})
}

static struct operand changed(cudaDataType type, void *numbers, int count)
{
    return run_operand(type, numbers, count, OPERAND_BY_MODE | OPERAND_WRITTEN);
}

static cublasStatus_t rotg(cublasHandle_t handle, cudaDataType type, void *a, void *b, void *cosine,
                           void *sine)
{
    SUBMIT(.name = IN_PRECISION(type, "rotg"), .arguments = "0123",
           .operands = {changed(type, a, 1), changed(type, b, 1),
                        changed(real_type(type), cosine, 1), changed(type, sine, 1)})
}

static cublasStatus_t rotmg(cublasHandle_t handle, cudaDataType type, void *d1, void *d2, void *x1,
                            const void *y1, void *parameters){
    SUBMIT(.name = IN_PRECISION(type, "rotmg"), .arguments = "01234",
           .operands = {changed(type, d1, 1), changed(type, d2, 1), changed(type, x1, 1),
                        run_operand(type, y1, 1, OPERAND_BY_MODE),
                        changed(type, parameters, ROTATION_LENGTH)})}

cublasStatus_t
    cublasRotgEx(cublasHandle_t handle, void *a, void *b, cudaDataType type, void *cosine,
                 void *sine, cudaDataType angle_type, cudaDataType execution)
{
    if (!is_real_in(type, execution) || angle_type != type)
        return refuse_types(handle);
    return rotg(handle, type, a, b, cosine, sine);
}

cublasStatus_t cublasRotmgEx(cublasHandle_t handle, void *d1, cudaDataType type, void *d2,
                             cudaDataType d2_type, void *x1, cudaDataType x1_type, const void *y1,
                             cudaDataType y1_type, void *parameters, cudaDataType parameter_type,
                             cudaDataType execution)
{
    if (!is_real_in(type, execution) || d2_type != type || x1_type != type || y1_type != type ||
        parameter_type != type)
        return refuse_types(handle);
    return rotmg(handle, type, d1, d2, x1, y1, parameters);
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): Int, T and S are types */
#define ROT_BY(function, _, Int, T, S) \
    cublasStatus_t function(cublasHandle_t handle, Int n, T *x, Int incx, T *y, Int incy, \
                            const REAL(T) *cosine, const S *sine) \
    { return rot(handle, n, TYPED(x), TYPED(y), NUMBER(cosine), NUMBER(sine)); }
#define ROT(function, _, Int, T) ROT_BY(function, _, Int, T, T)
#define ROT_EX(function, _, Int, ...) \
    cublasStatus_t function(cublasHandle_t handle, Int n, void *x, cudaDataType x_type, Int incx, \
                            void *y, cudaDataType y_type, Int incy, const void *cosine, \
                            const void *sine, cudaDataType sine_type, cudaDataType execution) \
    IF_TYPES(executes_in(x_type, execution) && y_type == x_type && \
                 (sine_type == x_type || sine_type == real_type(x_type)), \
             rot(handle, n, UNTYPED(x), UNTYPED(y), (struct number){cosine, real_type(x_type)}, \
                 UNTYPED_NUMBER(sine)))

#define ROTM(function, _, Int, T) \
    cublasStatus_t function(cublasHandle_t handle, Int n, T *x, Int incx, T *y, Int incy, \
                            const T *parameters) \
    { return rotm(handle, n, TYPED(x), TYPED(y), parameters); }
#define ROTM_EX(function, _, Int, ...) \
    cublasStatus_t function(cublasHandle_t handle, Int n, void *x, cudaDataType x_type, Int incx, \
                            void *y, cudaDataType y_type, Int incy, const void *parameters, \
                            cudaDataType parameter_type, cudaDataType execution) \
    IF_TYPES(is_real_in(x_type, execution) && y_type == x_type && parameter_type == x_type, \
             rotm(handle, n, UNTYPED(x), UNTYPED(y), parameters))

#define ROTG(function, T) \
    cublasStatus_t function(cublasHandle_t handle, T *a, T *b, REAL(T) *cosine, T *sine) \
    { return rotg(handle, TYPE_OF(T), a, b, cosine, sine); }

#define ROTMG(function, T) \
    cublasStatus_t function(cublasHandle_t handle, T *d1, T *d2, T *x1, const T *y1, T *parameters) \
    { return rotmg(handle, TYPE_OF(T), d1, d2, x1, y1, parameters); }
/* NOLINTEND(bugprone-macro-parentheses) */

ALL_TYPES(ROT, rot)
BOTH_WIDTHS(ROT_BY, Csrot, cuComplex, float)
BOTH_WIDTHS(ROT_BY, Zdrot, cuDoubleComplex, double)
BOTH_WIDTHS(ROT_EX, RotEx, )
REAL_TYPES(ROTM, rotm)
BOTH_WIDTHS(ROTM_EX, RotmEx, )
ALL_TYPES_IN_32_BITS(ROTG, rotg)
ROTMG(cublasSrotmg, float)
ROTMG(cublasDrotmg, double)
/* clang-format on */
