/* Reading and changing what descriptors hold. */
#include <stdlib.h>
#include <string.h>

#include "api/cusparse/entry.h"
#include "base/util.h"
#include "implemented.h"

#define ARRAY(array) offsetof(struct sparse_descriptor, arrays[array])
#define MEMBER(name) offsetof(struct sparse_descriptor, operand.name)

struct output {
    void *to;
    size_t size, offset;
};

static cusparseStatus_t get(const void *handle, uint32_t formats, const struct output *outputs)
{
    const char *descriptor = (const char *)sparse_descriptor_of(handle, formats);
    for (; outputs->size; outputs++) {
        if (!descriptor || !outputs->to)
            return CUSPARSE_STATUS_INVALID_VALUE;
        memcpy(outputs->to, descriptor + outputs->offset, outputs->size);
    }
    return CUSPARSE_STATUS_SUCCESS;
}

static cusparseStatus_t set_values(void *handle, uint32_t formats, void *values)
{
    struct sparse_descriptor *descriptor = sparse_descriptor_of(handle, formats);
    if (!descriptor)
        return CUSPARSE_STATUS_INVALID_VALUE;
    descriptor->arrays[ARRAY_VALUES] = (uintptr_t)values;
    return CUSPARSE_STATUS_SUCCESS;
}

static cusparseStatus_t set_arrays(void *handle, uint32_t formats, void *outer, void *inner,
                                   void *values)
{
    struct sparse_descriptor *descriptor = sparse_descriptor_of(handle, formats);
    if (descriptor) {
        descriptor->arrays[ARRAY_OUTER] = (uintptr_t)outer;
        descriptor->arrays[ARRAY_INNER] = (uintptr_t)inner;
    }
    return set_values(handle, formats, values);
}

/* The members share an array whose stride is 0, and otherwise must not overlap. */
static cusparseStatus_t set_batch(void *handle, uint32_t formats, int count, int64_t outer,
                                  int64_t inner, int64_t values)
{
    struct sparse_descriptor *descriptor = sparse_descriptor_of(handle, formats);
    if (!descriptor)
        return CUSPARSE_STATUS_INVALID_VALUE;
    struct sparse_operand changed = descriptor->operand;
    changed.batch = count;
    memcpy(changed.strides, (int64_t[]){outer, inner, values}, sizeof changed.strides);
    if (!sparse_operand_is_sound(&changed))
        return CUSPARSE_STATUS_INVALID_VALUE;
    for (int array = 0; array < SPARSE_ARRAYS && count > 1; array++)
        if (changed.strides[array] && changed.strides[array] < sparse_array(&changed, array).end)
            return CUSPARSE_STATUS_INVALID_VALUE;
    descriptor->operand = changed;
    return CUSPARSE_STATUS_SUCCESS;
}

static int32_t *attribute_of(const void *handle, cusparseSpMatAttribute_t attribute,
                             const void *data, size_t size)
{
    struct sparse_descriptor *descriptor = sparse_descriptor_of(handle, AS_SPARSE);
    if (!descriptor || !data || size != sizeof(int32_t) ||
        (unsigned)attribute > CUSPARSE_SPMAT_DIAG_TYPE)
        return NULL;
    return attribute ? &descriptor->operand.diagonal : &descriptor->operand.fill;
}

static cusparseStatus_t set_choice(int32_t *choice, uint32_t value, uint32_t last)
{
    if (!choice || value > last)
        return CUSPARSE_STATUS_INVALID_VALUE;
    *choice = (int32_t)value;
    return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t bare_cusparseSpMatSetAttribute(cusparseSpMatDescr_t matrix,
                                                cusparseSpMatAttribute_t attribute, void *data,
                                                size_t size)
{
    int32_t *choice = attribute_of(matrix, attribute, data, size);
    return set_choice(choice, choice ? *(const uint32_t *)data : 0, 1);
}

cusparseStatus_t bare_cusparseSpMatGetAttribute(cusparseConstSpMatDescr_t matrix,
                                                cusparseSpMatAttribute_t attribute, void *data,
                                                size_t size)
{
    const int32_t *choice = attribute_of(matrix, attribute, data, size);
    return choice ? set_choice(data, *choice, 1) : CUSPARSE_STATUS_INVALID_VALUE;
}

cusparseStatus_t bare_cusparseCreateMatDescr(cusparseMatDescr_t *result)
{
    if (!result)
        return CUSPARSE_STATUS_INVALID_VALUE;
    *result = calloc(1, sizeof **result);
    return *result ? CUSPARSE_STATUS_SUCCESS : CUSPARSE_STATUS_ALLOC_FAILED;
}

cusparseStatus_t bare_cusparseDestroyMatDescr(cusparseMatDescr_t descriptor)
{
    free(descriptor);
    return CUSPARSE_STATUS_SUCCESS;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
/* clang-format off */
#define SET_CHOICE(T, member, last) \
    (cusparseMatDescr_t d, T value) { return set_choice(d ? &d->member : NULL, value, last); }
#define GET_CHOICE(T, member) (cusparseMatDescr_t d) { return (T)(d ? d->member : 0); }

cusparseStatus_t bare_cusparseSetMatType SET_CHOICE(cusparseMatrixType_t, kind, CUSPARSE_MATRIX_TYPE_TRIANGULAR)
cusparseStatus_t bare_cusparseSetMatFillMode SET_CHOICE(cusparseFillMode_t, fill, CUSPARSE_FILL_MODE_UPPER)
cusparseStatus_t bare_cusparseSetMatDiagType SET_CHOICE(cusparseDiagType_t, diagonal, CUSPARSE_DIAG_TYPE_UNIT)
cusparseStatus_t bare_cusparseSetMatIndexBase SET_CHOICE(cusparseIndexBase_t, base, CUSPARSE_INDEX_BASE_ONE)
cusparseMatrixType_t bare_cusparseGetMatType GET_CHOICE(cusparseMatrixType_t, kind)
cusparseFillMode_t bare_cusparseGetMatFillMode GET_CHOICE(cusparseFillMode_t, fill)
cusparseDiagType_t bare_cusparseGetMatDiagType GET_CHOICE(cusparseDiagType_t, diagonal)
cusparseIndexBase_t bare_cusparseGetMatIndexBase GET_CHOICE(cusparseIndexBase_t, base)

#define SET_VALUES(handle, formats) (handle d, void *values) { return set_values(d, formats, values); }
#define SET_ARRAYS(formats) (cusparseSpMatDescr_t d, void *outer, void *inner, void *values) \
    { return set_arrays(d, formats, outer, inner, values); }

cusparseStatus_t bare_cusparseSpMatSetValues SET_VALUES(cusparseSpMatDescr_t, AS_SPARSE)
cusparseStatus_t bare_cusparseSpVecSetValues SET_VALUES(cusparseSpVecDescr_t, AS_SPARSE_VECTOR)
cusparseStatus_t bare_cusparseDnVecSetValues SET_VALUES(cusparseDnVecDescr_t, AS_VECTOR)
cusparseStatus_t bare_cusparseDnMatSetValues SET_VALUES(cusparseDnMatDescr_t, AS_MATRIX)
cusparseStatus_t bare_cusparseCsrSetPointers SET_ARRAYS(AS_CSR)
cusparseStatus_t bare_cusparseCscSetPointers SET_ARRAYS(AS_CSC)
cusparseStatus_t bare_cusparseCooSetPointers SET_ARRAYS(AS_COO)

cusparseStatus_t bare_cusparseDnMatSetStridedBatch(cusparseDnMatDescr_t d, int count, int64_t stride)
    { return set_batch(d, AS_MATRIX, count, 0, 0, stride); }
cusparseStatus_t bare_cusparseCooSetStridedBatch(cusparseSpMatDescr_t d, int count, int64_t stride)
    { return set_batch(d, AS_COO, count, stride, stride, stride); }
cusparseStatus_t bare_cusparseCsrSetStridedBatch(cusparseSpMatDescr_t d, int count, int64_t offsets, int64_t entries)
    { return set_batch(d, AS_CSR, count, offsets, entries, entries); }
cusparseStatus_t bare_cusparseBsrSetStridedBatch(cusparseSpMatDescr_t d, int count, int64_t offsets, int64_t columns,
                                      int64_t values)
    { return set_batch(d, AS_BSR, count, offsets, columns, values); }

#define GET(formats, ...) { return get(d, formats, (const struct output[]){__VA_ARGS__, {0}}); }
#define OUT(name) {name, sizeof *(name), MEMBER(name)}
#define OUT_ARRAY(name, array) {(void *)(name), sizeof(void *), ARRAY(array)}
#define OUT_VALUES OUT_ARRAY(values, ARRAY_VALUES)
#define SIZES int64_t *rows, int64_t *columns, int64_t *count
#define OUT_SIZES OUT(rows), OUT(columns), OUT(count)
#define TYPES cusparseIndexType_t *index_type, cusparseIndexBase_t *base, cudaDataType *type
#define OUT_TYPES OUT(index_type), OUT(base), OUT(type)
#define OUT_ENTRIES \
    OUT_SIZES, OUT_ARRAY(outer, ARRAY_OUTER), OUT_ARRAY(inner, ARRAY_INNER), OUT_VALUES, OUT_TYPES

#define GET_VALUES(handle, data, formats) (handle d, data **values) GET(formats, OUT_VALUES)
#define GET_COMPRESSED(handle, data, formats) \
    (handle d, SIZES, data **outer, data **inner, data **values, cusparseIndexType_t *offset_type, TYPES) \
    GET(formats, OUT_ENTRIES, {offset_type, sizeof *offset_type, MEMBER(index_type)})
#define GET_COORDINATES(handle, data) \
    (handle d, SIZES, data **outer, data **inner, data **values, TYPES) GET(AS_COO, OUT_ENTRIES)
#define GET_SPARSE_VECTOR(handle, data) \
    (handle d, int64_t *rows, int64_t *count, data **indices, data **values, TYPES) \
    GET(AS_SPARSE_VECTOR, OUT(rows), OUT(count), OUT_ARRAY(indices, ARRAY_OUTER), OUT_VALUES, OUT_TYPES)
#define GET_VECTOR(handle, data) \
    (handle d, int64_t *rows, data **values, cudaDataType *type) \
    GET(AS_VECTOR, OUT(rows), OUT_VALUES, OUT(type))
#define GET_MATRIX(handle, data) \
    (handle d, int64_t *rows, int64_t *columns, int64_t *leading, data **values, cudaDataType *type, \
     cusparseOrder_t *order) \
    GET(AS_MATRIX, OUT(rows), OUT(columns), OUT(leading), OUT_VALUES, OUT(type), OUT(order))

cusparseStatus_t bare_cusparseSpMatGetValues GET_VALUES(cusparseSpMatDescr_t, void, AS_SPARSE)
cusparseStatus_t bare_cusparseConstSpMatGetValues GET_VALUES(cusparseConstSpMatDescr_t, const void, AS_SPARSE)
cusparseStatus_t bare_cusparseSpVecGetValues GET_VALUES(cusparseSpVecDescr_t, void, AS_SPARSE_VECTOR)
cusparseStatus_t bare_cusparseConstSpVecGetValues GET_VALUES(cusparseConstSpVecDescr_t, const void, AS_SPARSE_VECTOR)
cusparseStatus_t bare_cusparseDnVecGetValues GET_VALUES(cusparseDnVecDescr_t, void, AS_VECTOR)
cusparseStatus_t bare_cusparseConstDnVecGetValues GET_VALUES(cusparseConstDnVecDescr_t, const void, AS_VECTOR)
cusparseStatus_t bare_cusparseDnMatGetValues GET_VALUES(cusparseDnMatDescr_t, void, AS_MATRIX)
cusparseStatus_t bare_cusparseConstDnMatGetValues GET_VALUES(cusparseConstDnMatDescr_t, const void, AS_MATRIX)
cusparseStatus_t bare_cusparseCsrGet GET_COMPRESSED(cusparseSpMatDescr_t, void, AS_CSR)
cusparseStatus_t bare_cusparseConstCsrGet GET_COMPRESSED(cusparseConstSpMatDescr_t, const void, AS_CSR)
cusparseStatus_t bare_cusparseCscGet GET_COMPRESSED(cusparseSpMatDescr_t, void, AS_CSC)
cusparseStatus_t bare_cusparseConstCscGet GET_COMPRESSED(cusparseConstSpMatDescr_t, const void, AS_CSC)
cusparseStatus_t bare_cusparseCooGet GET_COORDINATES(cusparseSpMatDescr_t, void)
cusparseStatus_t bare_cusparseConstCooGet GET_COORDINATES(cusparseConstSpMatDescr_t, const void)
cusparseStatus_t bare_cusparseSpVecGet GET_SPARSE_VECTOR(cusparseSpVecDescr_t, void)
cusparseStatus_t bare_cusparseConstSpVecGet GET_SPARSE_VECTOR(cusparseConstSpVecDescr_t, const void)
cusparseStatus_t bare_cusparseDnVecGet GET_VECTOR(cusparseDnVecDescr_t, void)
cusparseStatus_t bare_cusparseConstDnVecGet GET_VECTOR(cusparseConstDnVecDescr_t, const void)
cusparseStatus_t bare_cusparseDnMatGet GET_MATRIX(cusparseDnMatDescr_t, void)
cusparseStatus_t bare_cusparseConstDnMatGet GET_MATRIX(cusparseConstDnMatDescr_t, const void)

cusparseStatus_t bare_cusparseSpMatGetSize(cusparseConstSpMatDescr_t d, SIZES) GET(AS_SPARSE, OUT_SIZES)
cusparseStatus_t bare_cusparseSpMatGetFormat(cusparseConstSpMatDescr_t d, cusparseFormat_t *format)
    GET(AS_SPARSE, OUT(format))
cusparseStatus_t bare_cusparseSpMatGetIndexBase(cusparseConstSpMatDescr_t d, cusparseIndexBase_t *base)
    GET(AS_SPARSE, OUT(base))
cusparseStatus_t bare_cusparseSpVecGetIndexBase(cusparseConstSpVecDescr_t d, cusparseIndexBase_t *base)
    GET(AS_SPARSE_VECTOR, OUT(base))
cusparseStatus_t bare_cusparseSpMatGetStridedBatch(cusparseConstSpMatDescr_t d, int *batch) GET(AS_SPARSE, OUT(batch))
cusparseStatus_t bare_cusparseDnMatGetStridedBatch(cusparseConstDnMatDescr_t d, int *batch, int64_t *stride)
    GET(AS_MATRIX, OUT(batch), {stride, sizeof *stride, MEMBER(strides[ARRAY_VALUES])})
    /* clang-format on */
    // NOLINTEND(bugprone-macro-parentheses)
