/* The older sums, conversions and sorts, whose operands are sizes and arrays. */
#include "api/cusparse/entry.h"
#include "implemented.h"

struct sparse_descriptor sparse_older_entries(enum sparse_format format, int rows, int columns,
                                              int64_t count, const int *outer, const int *inner,
                                              const void *values, cusparseIndexBase_t base,
                                              cudaDataType type)
{
    return sparse_entries(format, rows, columns, count, outer, inner, values, CUSPARSE_INDEX_32I,
                          base, type);
}

cusparseIndexBase_t sparse_base_of(struct sparse_call *call, cusparseMatDescr_t descriptor)
{
    if (!descriptor)
        call->refusal = CUSPARSE_STATUS_INVALID_VALUE;
    else if (descriptor->kind != CUSPARSE_MATRIX_TYPE_GENERAL)
        call->refusal = CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED;
    return (cusparseIndexBase_t)(descriptor ? descriptor->base : 0);
}

static struct sparse_call begin(enum sparse_routine routine, cusparseHandle_t handle,
                                cudaDataType type)
{
    return (struct sparse_call){.handle = handle,
                                .problem = {.routine = routine, .compute_type = type}};
}

struct term {
    cusparseMatDescr_t descriptor;
    int64_t count;
    const int *offsets, *columns;
    const void *values, *scalar;
};

/* No call says how many entries the result has, so it is taken to have the most. */
static struct sparse_call sum(cusparseHandle_t handle, int m, int n, cudaDataType type,
                              struct term a, struct term b, struct term c)
{
    struct sparse_call call = begin(SPARSE_ADD, handle, type);
    call.alpha = a.scalar;
    call.beta = b.scalar;
    c.count = a.count + b.count;
    const struct term terms[SPARSE_OPERANDS] = {a, b, c};
    for (int place = 0; place < SPARSE_OPERANDS; place++) {
        const struct term *term = &terms[place];
        sparse_give(&call, place,
                    sparse_older_entries(FORMAT_CSR, m, n, term->count, term->offsets,
                                         term->columns, term->values,
                                         sparse_base_of(&call, term->descriptor), type));
    }
    return call;
}

static struct sparse_call transposition(cusparseHandle_t handle, struct sparse_descriptor from,
                                        const void *values, const int *offsets, const int *rows,
                                        cusparseAction_t action, cusparseCsr2CscAlg_t algorithm)
{
    struct sparse_call call = begin(SPARSE_TRANSPOSE, handle, from.operand.type);
    call.problem.moves_values = action;
    call.problem.algorithm = algorithm;
    struct sparse_descriptor to = {from.operand,
                                   {(uintptr_t)offsets, (uintptr_t)rows, (uintptr_t)values}};
    to.operand.format = FORMAT_CSC;
    sparse_give(&call, SPARSE_A, from);
    sparse_give(&call, SPARSE_C, to);
    return call;
}

static cusparseStatus_t convert_rows(enum sparse_routine routine, cusparseHandle_t handle,
                                     const int *from, int count, int m, const int *to,
                                     cusparseIndexBase_t base)
{
    struct sparse_call call = begin(routine, handle, CUDA_R_32I);
    bool compresses = routine == SPARSE_COMPRESS;
    sparse_give(&call, SPARSE_A,
                sparse_older_entries(compresses ? FORMAT_COO : FORMAT_CSR, m, 0, count, from, NULL,
                                     NULL, base, CUDA_R_32I));
    sparse_give(&call, SPARSE_C,
                sparse_older_entries(compresses ? FORMAT_CSR : FORMAT_COO, m, 0, count, to, NULL,
                                     NULL, base, CUDA_R_32I));
    return sparse_run(call, NULL);
}

static struct sparse_call sort(enum sparse_routine routine, enum sparse_format format,
                               cusparseHandle_t handle, int m, int n, int count,
                               cusparseMatDescr_t descriptor, const int *outer, const int *inner,
                               const int *permutation)
{
    struct sparse_call call = begin(routine, handle, CUDA_R_32I);
    sparse_give(&call, SPARSE_C,
                sparse_older_entries(format, m, n, count, outer, inner, permutation,
                                     sparse_base_of(&call, descriptor), CUDA_R_32I));
    return call;
}

cusparseStatus_t bare_cusparseCreateIdentityPermutation(cusparseHandle_t handle, int n, int *p)
{
    struct sparse_call call = begin(SPARSE_COUNT_UP, handle, CUDA_R_32I);
    sparse_give(&call, SPARSE_C, sparse_vector(n, p, CUDA_R_32I));
    return sparse_run(call, NULL);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
/* clang-format off */
#define SHAPE cusparseHandle_t handle, int m, int n
#define PATTERN(x) cusparseMatDescr_t x, int x##_count, const int *x##_offsets, const int *x##_columns
#define TERM(T, x) const T *x##_scalar, cusparseMatDescr_t x, int x##_count, const T *x##_values, \
    const int *x##_offsets, const int *x##_columns
#define TERM_OF(x) (struct term){x, x##_count, x##_offsets, x##_columns, x##_values, x##_scalar}
#define PATTERN_OF(x) (struct term){x, x##_count, x##_offsets, x##_columns, NULL, NULL}
#define SUM_CALL(T) sum(handle, m, n, SPARSE_TYPE_OF(T), TERM_OF(a), TERM_OF(b), \
                        (struct term){c, 0, offsets, columns, values, NULL})
#define SUM_SIZE(T) (SHAPE, TERM(T, a), TERM(T, b), cusparseMatDescr_t c, const T *values, \
                     const int *offsets, const int *columns, size_t *size) \
    { return sparse_size(SUM_CALL(T), size); }
#define SUM(T) (SHAPE, TERM(T, a), TERM(T, b), cusparseMatDescr_t c, T *values, int *offsets, \
                int *columns, void *buffer) \
    { return sparse_run(SUM_CALL(T), buffer); }

cusparseStatus_t bare_cusparseScsrgeam2_bufferSizeExt SUM_SIZE(float)
cusparseStatus_t bare_cusparseDcsrgeam2_bufferSizeExt SUM_SIZE(double)
cusparseStatus_t bare_cusparseCcsrgeam2_bufferSizeExt SUM_SIZE(cuComplex)
cusparseStatus_t bare_cusparseZcsrgeam2_bufferSizeExt SUM_SIZE(cuDoubleComplex)
cusparseStatus_t bare_cusparseScsrgeam2 SUM(float)
cusparseStatus_t bare_cusparseDcsrgeam2 SUM(double)
cusparseStatus_t bare_cusparseCcsrgeam2 SUM(cuComplex)
cusparseStatus_t bare_cusparseZcsrgeam2 SUM(cuDoubleComplex)

cusparseStatus_t bare_cusparseXcsrgeam2Nnz(SHAPE, PATTERN(a), PATTERN(b), cusparseMatDescr_t c, int *offsets,
                                int *count, void *buffer)
{
    return sparse_count(sum(handle, m, n, CUDA_R_32F, PATTERN_OF(a), PATTERN_OF(b),
                            (struct term){.descriptor = c, .offsets = offsets}),
                        STEP_ANALYSE, buffer, count);
}

#define TRANSPOSE SHAPE, int count, const void *values, const int *offsets, const int *columns, \
    void *new_values, int *new_offsets, int *rows, cudaDataType type, cusparseAction_t action, \
    cusparseIndexBase_t base, cusparseCsr2CscAlg_t algorithm
#define TRANSPOSE_CALL transposition( \
    handle, sparse_older_entries(FORMAT_CSR, m, n, count, offsets, columns, values, base, type), \
    new_values, new_offsets, rows, action, algorithm)

cusparseStatus_t bare_cusparseCsr2cscEx2_bufferSize(TRANSPOSE, size_t *size) { return sparse_size(TRANSPOSE_CALL, size); }
cusparseStatus_t bare_cusparseCsr2cscEx2(TRANSPOSE, void *buffer) { return sparse_run(TRANSPOSE_CALL, buffer); }

#define CONVERT_ROWS(routine) \
    (cusparseHandle_t handle, const int *from, int count, int m, int *to, cusparseIndexBase_t base) \
    { return convert_rows(routine, handle, from, count, m, to, base); }

cusparseStatus_t bare_cusparseXcoo2csr CONVERT_ROWS(SPARSE_COMPRESS)
cusparseStatus_t bare_cusparseXcsr2coo CONVERT_ROWS(SPARSE_EXPAND)

#define USUAL &(struct cusparseMatDescr){0}
#define SORT_SIZE(routine, format) (SHAPE, int count, const int *outer, const int *inner, size_t *size) \
    { return sparse_size(sort(routine, format, handle, m, n, count, USUAL, outer, inner, NULL), size); }
#define SORT_COORDINATES(routine) (SHAPE, int count, int *rows, int *columns, int *p, void *buffer) \
    { return sparse_run(sort(routine, FORMAT_COO, handle, m, n, count, USUAL, rows, columns, p), buffer); }
#define SORT_COMPRESSED(routine, format) \
    (SHAPE, int count, cusparseMatDescr_t d, const int *offsets, int *inner, int *p, void *buffer) \
    { return sparse_run(sort(routine, format, handle, m, n, count, d, offsets, inner, p), buffer); }

cusparseStatus_t bare_cusparseXcoosort_bufferSizeExt SORT_SIZE(SPARSE_SORT_BY_ROW, FORMAT_COO)
cusparseStatus_t bare_cusparseXcsrsort_bufferSizeExt SORT_SIZE(SPARSE_SORT_BY_ROW, FORMAT_CSR)
cusparseStatus_t bare_cusparseXcscsort_bufferSizeExt SORT_SIZE(SPARSE_SORT_BY_COLUMN, FORMAT_CSC)
cusparseStatus_t bare_cusparseXcoosortByRow SORT_COORDINATES(SPARSE_SORT_BY_ROW)
cusparseStatus_t bare_cusparseXcoosortByColumn SORT_COORDINATES(SPARSE_SORT_BY_COLUMN)
cusparseStatus_t bare_cusparseXcsrsort SORT_COMPRESSED(SPARSE_SORT_BY_ROW, FORMAT_CSR)
cusparseStatus_t bare_cusparseXcscsort SORT_COMPRESSED(SPARSE_SORT_BY_COLUMN, FORMAT_CSC)
    /* clang-format on */
    // NOLINTEND(bugprone-macro-parentheses)
