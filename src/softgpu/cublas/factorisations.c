/*
 * Batches of LU and QR factorisations, and what is solved with them, on LAPACK. It follows pivots
 * without checking them, so it only ever sees a private copy of those.
 */
#include "softgpu/cublas/factorisations.h"

#include <stdlib.h>

#include "softgpu/cublas/openblas.h"
#include "softgpu/cublas/routine.h"

/* Counted from 1, or 0 if there is none. */
static int first_zero_on_diagonal(struct view a, int n)
{
    for (int i = 0; i < n; i++)
        if (view_get(a, i, i) == 0)
            return i + 1;
    return 0;
}

int eliminate_in_order(struct view a, int m, int n, const struct context *context)
{
    int steps = m < n ? m : n;
    for (int step = 0; step < steps && !context->stopped; step++) {
        double complex pivot = view_get(a, step, step);
        for (int row = step + 1; row < m && pivot != 0; row++)
            view_put(a, row, step, view_get(a, row, step) / pivot);
        for (int column = step + 1; column < n; column++) {
            double complex above = view_get(a, step, column);
            for (int row = step + 1; row < m; row++)
                view_put(a, row, column, view_get(a, row, column) - view_get(a, row, step) * above);
        }
    }
    return first_zero_on_diagonal(a, steps);
}

static void factor(struct view a, int n, void *pivots)
{
    int info;
    FORTRAN(openblas_find(IN_PRECISION(a.element->type, "getrf")), &n, &n, a.bytes, &a.leading,
            pivots, &info);
}

static void run_getrf(const struct routine *routine, const struct instance *instance)
{
    struct view a = instance->operands[0], pivots = instance->operands[1];
    if (pivots.bytes)
        factor(a, routine->n, pivots.bytes);
    else
        eliminate_in_order(a, routine->n, routine->n, instance->context);
    view_put(instance->operands[2], 0, 0, first_zero_on_diagonal(a, routine->n));
}

/* From malloc, or NULL after a fault. Where none are given, no rows were exchanged. */
static int *checked_pivots(const struct instance *instance, struct view given, int n)
{
    int *pivots = routine_allocate(instance, (size_t)n, sizeof *pivots);
    for (int i = 0; pivots && i < n; i++) {
        pivots[i] = given.bytes ? (int)creal(view_get(given, 0, i)) : i + 1;
        if (pivots[i] >= 1 && pivots[i] <= n)
            continue;
        struct error error;
        fail(&error, "a cuBLAS routine was given pivot %d, for a matrix of %d rows", pivots[i], n);
        context_fault(instance->context, CUDA_ERROR_ILLEGAL_ADDRESS, &error);
        free(pivots);
        return NULL;
    }
    return pivots;
}

static void solve(const struct routine *routine, const struct instance *instance, const int *pivots)
{
    struct view a = instance->operands[0], b = instance->operands[1];
    int info;
    FORTRAN(instance->function, &"NTC"[routine->operations[0]], &routine -> n, &routine -> k,
            a.bytes, &a.leading, pivots, b.bytes, &b.leading, &info);
}

static void run_getrs(const struct routine *routine, const struct instance *instance)
{
    int *pivots = checked_pivots(instance, instance->operands[2], routine->n);
    if (pivots)
        solve(routine, instance, pivots);
    free(pivots);
}

static void invert(const struct routine *routine, const struct instance *instance,
                   const int *pivots)
{
    for (int column = 0; column < routine->n; column++)
        for (int row = 0; row < routine->n; row++)
            view_put(instance->operands[1], row, column, row == column);
    solve(routine, instance, pivots);
    view_put(instance->operands[3], 0, 0,
             first_zero_on_diagonal(instance->operands[0], routine->n));
}

static void run_getri(const struct routine *routine, const struct instance *instance)
{
    int *pivots = checked_pivots(instance, instance->operands[2], routine->n);
    if (pivots)
        invert(routine, instance, pivots);
    free(pivots);
}

static void run_matinv(const struct routine *routine, const struct instance *instance)
{
    int pivots[LARGEST_DIRECT_INVERSE];
    factor(instance->operands[0], routine->n, pivots);
    invert(routine, instance, pivots);
}

static void run_geqrf(const struct routine *routine, const struct instance *instance)
{
    struct view a = instance->operands[0];
    int info;
    void *work = routine_allocate(instance, (size_t)routine->n, a.element->size);
    if (work)
        FORTRAN(instance->function, &routine->m, &routine->n, a.bytes, &a.leading,
                instance->operands[1].bytes, work, &routine->n, &info);
    free(work);
}

static void run_gels(const struct routine *routine, const struct instance *instance)
{
    struct view a = instance->operands[0], c = instance->operands[1];
    int info, room = saturated(routine->n + (int64_t)max_u64(routine->n, routine->k));
    void *work = routine_allocate(instance, (size_t)room, a.element->size);
    if (work)
        FORTRAN(instance->function, "N", &routine->m, &routine->n, &routine->k, a.bytes, &a.leading,
                c.bytes, &c.leading, work, &room, &info);
    free(work);
    if (instance->operands[2].bytes)
        view_put(instance->operands[2], 0, 0, first_zero_on_diagonal(a, routine->n));
}

/* An empty one may have a leading dimension of 0. */
static struct operand squares(cudaDataType type, const void *array, int n, int leading,
                              unsigned flags)
{
    return indirect(matrix_operand(type, array, n, n, n || leading ? leading : 1, flags));
}

/* This many for each member of the batch. */
static struct operand integers(const int *first, int count, unsigned flags)
{
    return strided(run_operand(CUDA_R_32I, first, count, flags), count);
}

static cublasStatus_t getrf(cublasHandle_t handle, cudaDataType type, int n, const void *a, int lda,
                            int *pivots, int *infos, int count)
{
    SUBMIT_BATCH(
        count, .name = IN_PRECISION(type, "getrf"), .run = run_getrf, .n = n,
        .operands = {squares(type, a, n, lda, OPERAND_WRITTEN),
                     integers(pivots, n, OPERAND_WRITTEN | OPERAND_OPTIONAL | OPERAND_PRIVATE),
                     integers(infos, 1, OPERAND_WRITTEN)})
}

static cublasStatus_t inverse(cublasHandle_t handle, cudaDataType type, bool is_factored, int n,
                              const void *a, int lda, const int *pivots, const void *c, int ldc,
                              int *infos, int count)
{
    if (!is_factored && n > LARGEST_DIRECT_INVERSE)
        n = -1;
    SUBMIT_BATCH(count, .name = IN_PRECISION(type, "getrs"),
                 .run = is_factored ? run_getri : run_matinv, .n = n, .k = n,
                 .operands = {squares(type, a, n, lda, OPERAND_PRIVATE),
                              squares(type, c, n, ldc, OPERAND_WRITTEN),
                              integers(pivots, n, OPERAND_OPTIONAL),
                              integers(infos, 1, OPERAND_WRITTEN)})
}

static bool spans(int leading, int rows)
{
    return leading >= 1 && leading >= rows;
}

/* Tells the caller which argument is bad, in the numbers that NVIDIA's cuBLAS gives them. */
static cublasStatus_t report(cublasHandle_t handle, int *info, int bad_argument)
{
    struct blas settings;
    cublasStatus_t status = blas_settings(handle, &settings);
    if (status || !info)
        return status ? status : CUBLAS_STATUS_INVALID_VALUE;
    *info = -bad_argument;
    return bad_argument ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t getrs(cublasHandle_t handle, cudaDataType type, cublasOperation_t op, int n,
                            int columns, const void *a, int lda, const int *pivots, const void *b,
                            int ldb, int *info, int count)
{
    cublasStatus_t status = report(handle, info,
                                   op > CUBLAS_OP_C ? 1
                                   : n < 0          ? 2
                                   : columns < 0    ? 3
                                   : !spans(lda, n) ? 5
                                   : !spans(ldb, n) ? 8
                                                    : 0);
    if (status || !n || !columns)
        return status;
    if (count <= 0)
        return CUBLAS_STATUS_EXECUTION_FAILED; /* NVIDIA's launches a grid of that size */
    SUBMIT_BATCH(count, .name = IN_PRECISION(type, "getrs"), .run = run_getrs, .operations = {op},
                 .n = n, .k = columns,
                 .operands = {squares(type, a, n, lda, 0),
                              indirect(matrix_operand(type, b, n, columns, ldb, OPERAND_WRITTEN)),
                              integers(pivots, n, OPERAND_OPTIONAL)})
}

static cublasStatus_t geqrf(cublasHandle_t handle, cudaDataType type, int m, int n, const void *a,
                            int lda, const void *tau, int *info, int count)
{
    cublasStatus_t status = report(handle, info,
                                   m < 0            ? 1
                                   : n < 0          ? 2
                                   : !spans(lda, m) ? 4
                                   : count < 0      ? 7
                                                    : 0);
    if (status)
        return status;
    SUBMIT_BATCH(count, .name = IN_PRECISION(type, "geqrf"), .run = run_geqrf, .m = m, .n = n,
                 .operands = {indirect(matrix_operand(type, a, m, n, lda, OPERAND_WRITTEN)),
                              indirect(run_operand(type, tau, m < n ? m : n, OPERAND_WRITTEN))})
}

static cublasStatus_t gels(cublasHandle_t handle, cudaDataType type, cublasOperation_t op, int m,
                           int n, int columns, const void *a, int lda, const void *c, int ldc,
                           int *info, int *infos, int count)
{
    cublasStatus_t status = report(handle, info,
                                   m < 0            ? 1
                                   : columns < 0    ? 2
                                   : n < 0          ? 3
                                   : !spans(lda, m) ? 5
                                   : !spans(ldc, m) ? 7
                                   : count < 0      ? 8
                                                    : 0);
    if (status || !m || !n || !count)
        return status;
    if (op != CUBLAS_OP_N || m < n)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    SUBMIT_BATCH(columns ? count : 0, .name = IN_PRECISION(type, "gels"), .run = run_gels, .m = m,
                 .n = n, .k = columns,
                 .operands = {indirect(matrix_operand(type, a, m, n, lda, OPERAND_WRITTEN)),
                              indirect(matrix_operand(type, c, m, columns, ldc, OPERAND_WRITTEN)),
                              integers(infos, 1, OPERAND_WRITTEN | OPERAND_OPTIONAL)})
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type */
#define GETRF(function, T) \
    cublasStatus_t function(cublasHandle_t handle, int n, T *const a[], int lda, int *pivots, \
                            int *infos, int count) \
    { return getrf(handle, TYPE_OF(T), n, a, lda, pivots, infos, count); }

#define GETRS(function, T) \
    cublasStatus_t function(cublasHandle_t handle, cublasOperation_t op, int n, int columns, \
                            const T *const a[], int lda, const int *pivots, T *const b[], int ldb, \
                            int *info, int count) \
    { return getrs(handle, TYPE_OF(T), op, n, columns, a, lda, pivots, b, ldb, info, count); }

#define GETRI(function, T) \
    cublasStatus_t function(cublasHandle_t handle, int n, const T *const a[], int lda, \
                            const int *pivots, T *const c[], int ldc, int *infos, int count) \
    { return inverse(handle, TYPE_OF(T), true, n, a, lda, pivots, c, ldc, infos, count); }

#define MATINV(function, T) \
    cublasStatus_t function(cublasHandle_t handle, int n, const T *const a[], int lda, \
                            T *const c[], int ldc, int *infos, int count) \
    { return inverse(handle, TYPE_OF(T), false, n, a, lda, NULL, c, ldc, infos, count); }

#define GEQRF(function, T) \
    cublasStatus_t function(cublasHandle_t handle, int m, int n, T *const a[], int lda, \
                            T *const tau[], int *info, int count) \
    { return geqrf(handle, TYPE_OF(T), m, n, a, lda, tau, info, count); }

#define GELS(function, T) \
    cublasStatus_t function(cublasHandle_t handle, cublasOperation_t op, int m, int n, \
                            int columns, T *const a[], int lda, T *const c[], int ldc, int *info, \
                            int *infos, int count) \
    { return gels(handle, TYPE_OF(T), op, m, n, columns, a, lda, c, ldc, info, infos, count); }
/* NOLINTEND(bugprone-macro-parentheses) */

ALL_TYPES_IN_32_BITS(GETRF, getrfBatched)
ALL_TYPES_IN_32_BITS(GETRS, getrsBatched)
ALL_TYPES_IN_32_BITS(GETRI, getriBatched)
ALL_TYPES_IN_32_BITS(MATINV, matinvBatched)
ALL_TYPES_IN_32_BITS(GEQRF, geqrfBatched)
ALL_TYPES_IN_32_BITS(GELS, gelsBatched)
/* clang-format on */
