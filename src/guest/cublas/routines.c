/* The routines of protocol/blas_routines.h. */
#include "guest/cublas/entry.h"
#include "protocol/blas_routines.h"

struct operand {
    const void *address;
    int step; /* the increment, or the leading dimension */
    bool is_bad;
    bool is_checked; /* cuBLAS may look at its address */
    long long stride;
};

/* A call's arguments. Those that its family lacks are 0, which every check accepts. */
struct arguments {
    unsigned side, fill, diagonal, operations[2];
    int m, n, k, batch_count;
    bool has_m, is_batched;
    size_t scalar_count;
    const void *scalars[2];
    bool has_result;
    void *result;
    struct operand operands[3];
    bool overlaps_badly;
    bool scalars_are_optional; /* a missing one on the host counts as 0 */
};

static bool are_plain(const struct arguments *a, size_t element_size)
{
    for (size_t i = 0; i < COUNT_OF(a->operands); i++) {
        const struct operand *operand = &a->operands[i];
        if (operand->is_bad ||
            (operand->is_checked && !is_aligned_operand((uintptr_t)operand->address, element_size)))
            return false;
    }
    return a->side <= CUBLAS_SIDE_RIGHT && a->fill <= CUBLAS_FILL_MODE_UPPER &&
           a->diagonal <= CUBLAS_DIAG_UNIT && a->operations[0] <= CUBLAS_OP_C &&
           a->operations[1] <= CUBLAS_OP_C && a->m >= 0 && a->n >= 0 && a->k >= 0 &&
           a->batch_count >= 0 && !a->overlaps_badly;
}

static bool is_empty(const struct arguments *a)
{
    return a->n <= 0 || (a->has_m && a->m <= 0) || (a->is_batched && a->batch_count <= 0);
}

static cublasStatus_t send_routine(cublasHandle_t handle, uint32_t number, size_t element_size,
                                   size_t scalar_size, const struct arguments *a)
{
    const struct blas_state *state = extension()->blas_state(handle);
    if (!state)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    bool on_host = !state->settings.scalars_on_device;
    if (a->has_result && !a->result)
        return CUBLAS_STATUS_INVALID_VALUE;
    /* It waits for no stream, and so may be captured. */
    if (a->has_result && on_host && is_empty(a)) {
        memset(a->result, 0, scalar_size);
        return CUBLAS_STATUS_SUCCESS;
    }
    struct blas_routine_request request = {
        .routine = number,
        .side = a->side,
        .fill = a->fill,
        .diagonal = a->diagonal,
        .operations = {a->operations[0], a->operations[1]},
        .m = a->m,
        .n = a->n,
        .k = a->k,
        .batch_count = a->batch_count,
        .result = (uintptr_t)a->result,
    };
    for (size_t i = 0; i < COUNT_OF(a->operands); i++) {
        request.operands[i] = (uintptr_t)a->operands[i].address;
        request.steps[i] = a->operands[i].step;
        request.strides[i] = a->operands[i].stride;
    }
    bool has_scalars = true;
    for (size_t i = 0; i < a->scalar_count; i++)
        has_scalars &=
            take_scalar(state, a->scalars[i], scalar_size, i ? request.beta : request.alpha);
    /* cuBLAS refuses this, or crashes. */
    if (!has_scalars && on_host && !is_empty(a) && !a->scalars_are_optional)
        return CUBLAS_STATUS_INVALID_VALUE;
    request.settings = settings_for_call(state, !has_scalars || !are_plain(a, element_size));
    int verdict = CUBLAS_STATUS_SUCCESS;
    CUresult status =
        extension()->blas_routine(handle, &request, a->has_result ? scalar_size : 0, &verdict);
    return from_host(status, verdict);
}

/* clang-format off */
/* Level 1 takes any increment, and does nothing for a negative length. */
#define RUN(x) {x, inc##x, false, false, 0}
#define LENGTH .n = n > 0 ? n : 0
#define M_BY_N .has_m = true, .m = m, .n = n
#define BATCH .is_batched = true, .batch_count = count
#define VECTOR(x, stride) {x, inc##x, inc##x == 0, true, stride}
#define MATRIX(a, rows, stride) {a, ld##a, !spans_rows(ld##a, rows), true, stride}
#define ROWS(op, plain, transposed) ((op) == CUBLAS_OP_N ? (plain) : (transposed))
#define ORDER (side == CUBLAS_SIDE_LEFT ? m : n)
#define ALPHA .scalar_count = 1, .scalars = {alpha}
#define ALPHA_BETA .scalar_count = 2, .scalars = {alpha, beta}
#define RESULT .has_result = true, .result = result
#define TRIANGLE .fill = fill, .operations = {op}, .diagonal = diagonal

/* A family gives its parameters, in brackets, and then the members of struct arguments. */
/* NOLINTBEGIN(bugprone-macro-parentheses): T and S are types */
#define SCAL(T, S) (int n, const S *alpha, T *x, int incx), \
    LENGTH, ALPHA, .operands = {RUN(x)}
#define AXPY(T, S) (int n, const S *alpha, const T *x, int incx, T *y, int incy), \
    LENGTH, ALPHA, .operands = {RUN(x), RUN(y)}
#define COPY(T, S) (int n, const T *x, int incx, T *y, int incy), \
    LENGTH, .operands = {RUN(x), RUN(y)}
#define SWAP(T, S) (int n, T *x, int incx, T *y, int incy), \
    LENGTH, .operands = {RUN(x), RUN(y)}
#define ROT(T, S) (int n, T *x, int incx, T *y, int incy, const S *alpha, const S *beta), \
    LENGTH, ALPHA_BETA, .operands = {RUN(x), RUN(y)}
#define DOT(T, S) (int n, const T *x, int incx, const T *y, int incy, S *result), \
    LENGTH, RESULT, .operands = {RUN(x), RUN(y)}
#define REDUCE(T, S) (int n, const T *x, int incx, S *result), \
    .n = n > 0 && incx > 0 ? n : 0, RESULT, .operands = {RUN(x)}

#define GEMV_MEMBERS(a_stride, x_stride, y_stride) .operations = {op}, M_BY_N, ALPHA_BETA, \
    .operands = {MATRIX(a, m, a_stride), VECTOR(x, x_stride), VECTOR(y, y_stride)}
#define GEMV(T, S) (cublasOperation_t op, int m, int n, const S *alpha, const T *a, int lda, \
                    const T *x, int incx, const S *beta, T *y, int incy), \
    GEMV_MEMBERS(0, 0, 0)
#define GEMV_BATCHED(T, S) (cublasOperation_t op, int m, int n, const S *alpha, \
                            const T *const a[], int lda, const T *const x[], int incx, \
                            const S *beta, T *const y[], int incy, int count), \
    GEMV_MEMBERS(0, 0, 0), BATCH
#define GEMV_STRIDED(T, S) (cublasOperation_t op, int m, int n, const S *alpha, const T *a, \
                            int lda, long long a_stride, const T *x, int incx, long long x_stride, \
                            const S *beta, T *y, int incy, long long y_stride, int count), \
    GEMV_MEMBERS(a_stride, x_stride, y_stride), BATCH
#define GER(T, S) (int m, int n, const S *alpha, const T *x, int incx, const T *y, int incy, \
                   T *a, int lda), \
    M_BY_N, ALPHA, .operands = {VECTOR(x, 0), VECTOR(y, 0), MATRIX(a, m, 0)}
#define SYMV(T, S) (cublasFillMode_t fill, int n, const S *alpha, const T *a, int lda, \
                    const T *x, int incx, const S *beta, T *y, int incy), \
    .fill = fill, .n = n, ALPHA_BETA, .operands = {MATRIX(a, n, 0), VECTOR(x, 0), VECTOR(y, 0)}
#define SYR(T, S) (cublasFillMode_t fill, int n, const S *alpha, const T *x, int incx, T *a, \
                   int lda), \
    .fill = fill, .n = n, ALPHA, .operands = {VECTOR(x, 0), MATRIX(a, n, 0)}
#define TRMV(T, S) (cublasFillMode_t fill, cublasOperation_t op, cublasDiagType_t diagonal, int n, \
                    const T *a, int lda, T *x, int incx), \
    TRIANGLE, .n = n, .operands = {MATRIX(a, n, 0), VECTOR(x, 0)}

#define GEMM_SHAPE cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k
#define GEMM_MEMBERS(a_stride, b_stride, c_stride) .operations = {op_a, op_b}, M_BY_N, .k = k, \
    ALPHA_BETA, .operands = {MATRIX(a, ROWS(op_a, m, k), a_stride), \
                             MATRIX(b, ROWS(op_b, k, n), b_stride), MATRIX(c, m, c_stride)}
#define GEMM(T, S) (GEMM_SHAPE, const S *alpha, const T *a, int lda, const T *b, int ldb, \
                    const S *beta, T *c, int ldc), \
    GEMM_MEMBERS(0, 0, 0)
#define GEMM_BATCHED(T, S) (GEMM_SHAPE, const S *alpha, const T *const a[], int lda, \
                            const T *const b[], int ldb, const S *beta, T *const c[], int ldc, \
                            int count), \
    GEMM_MEMBERS(0, 0, 0), BATCH
#define GEMM_STRIDED(T, S) (GEMM_SHAPE, const S *alpha, const T *a, int lda, long long a_stride, \
                            const T *b, int ldb, long long b_stride, const S *beta, T *c, int ldc, \
                            long long c_stride, int count), \
    GEMM_MEMBERS(a_stride, b_stride, c_stride), BATCH
#define SYMM(T, S) (cublasSideMode_t side, cublasFillMode_t fill, int m, int n, const S *alpha, \
                    const T *a, int lda, const T *b, int ldb, const S *beta, T *c, int ldc), \
    .side = side, .fill = fill, M_BY_N, ALPHA_BETA, \
    .operands = {MATRIX(a, ORDER, 0), MATRIX(b, m, 0), MATRIX(c, m, 0)}
#define SYRK(T, S) (cublasFillMode_t fill, cublasOperation_t op, int n, int k, const S *alpha, \
                    const T *a, int lda, const S *beta, T *c, int ldc), \
    .fill = fill, .operations = {op}, .n = n, .k = k, ALPHA_BETA, \
    .operands = {MATRIX(a, ROWS(op, n, k), 0), MATRIX(c, n, 0)}
#define SYR2K(T, S) (cublasFillMode_t fill, cublasOperation_t op, int n, int k, const S *alpha, \
                     const T *a, int lda, const T *b, int ldb, const S *beta, T *c, int ldc), \
    .fill = fill, .operations = {op}, .n = n, .k = k, ALPHA_BETA, \
    .operands = {MATRIX(a, ROWS(op, n, k), 0), MATRIX(b, ROWS(op, n, k), 0), MATRIX(c, n, 0)}
#define TRSM_SHAPE cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t op, \
    cublasDiagType_t diagonal, int m, int n
#define TRSM_MEMBERS(...) .side = side, TRIANGLE, M_BY_N, ALPHA, \
    .operands = {MATRIX(a, ORDER, 0), MATRIX(b, m, 0), __VA_ARGS__}
#define TRSM(T, S) (TRSM_SHAPE, const S *alpha, const T *a, int lda, T *b, int ldb), \
    TRSM_MEMBERS()
#define TRSM_BATCHED(T, S) (TRSM_SHAPE, const S *alpha, const T *const a[], int lda, \
                            T *const b[], int ldb, int count), \
    TRSM_MEMBERS(), BATCH
#define TRMM(T, S) (TRSM_SHAPE, const S *alpha, const T *a, int lda, const T *b, int ldb, T *c, \
                    int ldc), \
    TRSM_MEMBERS(MATRIX(c, m, 0))
/* In place, an input must lie exactly as the output does. */
#define MISLAID(a, op) (a == c && (ld##a != ldc || op != CUBLAS_OP_N))
#define GEAM(T, S) (cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, const S *alpha, \
                    const T *a, int lda, const S *beta, const T *b, int ldb, T *c, int ldc), \
    .operations = {op_a, op_b}, M_BY_N, ALPHA_BETA, \
    .operands = {MATRIX(a, ROWS(op_a, m, n), 0), MATRIX(b, ROWS(op_b, m, n), 0), MATRIX(c, m, 0)}, \
    .overlaps_badly = MISLAID(a, op_a) || MISLAID(b, op_b), .scalars_are_optional = true
#define DGMM(T, S) (cublasSideMode_t side, int m, int n, const T *a, int lda, const T *x, \
                    int incx, T *c, int ldc), \
    .side = side, M_BY_N, .operands = {MATRIX(a, m, 0), RUN(x), MATRIX(c, m, 0)}
/* NOLINTEND(bugprone-macro-parentheses) */

#define UNBRACKET(...) __VA_ARGS__
#define FUNCTION(name, number, T, S, parameters, ...) \
    cublasStatus_t name(cublasHandle_t handle, UNBRACKET parameters) \
    { \
        return send_routine(handle, number, sizeof(T), sizeof(S), \
                            &(struct arguments){__VA_ARGS__}); \
    }
#define EXPANDED_FUNCTION(...) FUNCTION(__VA_ARGS__)
#define ROUTINE(_, number, name, family, T, S) \
    EXPANDED_FUNCTION(bare_##name, number, T, S, family(T, S))
BLAS_ROUTINES(ROUTINE, )
/* clang-format on */
