/* Making and ending the descriptors of vectors and matrices. */
#include <stdlib.h>
#include <string.h>

#include "api/cusparse/entry.h"
#include "implemented.h"

struct sparse_descriptor sparse_entries(enum sparse_format format, int64_t rows, int64_t columns,
                                        int64_t count, const void *outer, const void *inner,
                                        const void *values, cusparseIndexType_t index_type,
                                        cusparseIndexBase_t base, cudaDataType type)
{
    return (struct sparse_descriptor){{.rows = rows,
                                       .columns = columns,
                                       .count = count,
                                       .block_rows = 1,
                                       .block_columns = 1,
                                       .format = format,
                                       .type = type,
                                       .index_type = index_type,
                                       .base = base,
                                       .order = CUSPARSE_ORDER_COL,
                                       .batch = 1},
                                      {(uintptr_t)outer, (uintptr_t)inner, (uintptr_t)values}};
}

struct sparse_descriptor sparse_matrix(int64_t rows, int64_t columns, int64_t leading,
                                       const void *values, cudaDataType type, cusparseOrder_t order)
{
    struct sparse_descriptor made =
        sparse_entries(FORMAT_MATRIX, rows, columns, 0, NULL, NULL, values, CUSPARSE_INDEX_32I,
                       CUSPARSE_INDEX_BASE_ZERO, type);
    made.operand.leading = leading;
    made.operand.order = order;
    return made;
}

struct sparse_descriptor sparse_vector(int64_t size, const void *values, cudaDataType type)
{
    struct sparse_descriptor made = sparse_matrix(size, 1, size, values, type, CUSPARSE_ORDER_COL);
    made.operand.format = FORMAT_VECTOR;
    return made;
}

struct sparse_descriptor *sparse_descriptor_of(const void *handle, uint32_t formats)
{
    struct sparse_descriptor *descriptor = (void *)handle;
    return descriptor && (uint32_t)descriptor->operand.format <= FORMAT_MATRIX &&
                   formats & ONE_OF(descriptor->operand.format)
               ? descriptor
               : NULL;
}

static cusparseStatus_t create(void *result, struct sparse_descriptor made)
{
    const struct sparse_operand *operand = &made.operand;
    if (!result || !sparse_operand_is_sound(operand) ||
        operand->count > (wide)operand->rows * operand->columns)
        return CUSPARSE_STATUS_INVALID_VALUE;
    for (int array = 0; array < SPARSE_ARRAYS; array++)
        if (made.arrays[array] % sparse_element_size(operand, array))
            return CUSPARSE_STATUS_INVALID_VALUE;
    struct sparse_descriptor *descriptor = malloc(sizeof *descriptor);
    if (!descriptor)
        return CUSPARSE_STATUS_ALLOC_FAILED;
    *descriptor = made;
    memcpy(result, &descriptor, sizeof(void *));
    return CUSPARSE_STATUS_SUCCESS;
}

static cusparseStatus_t create_compressed(void *result, cusparseIndexType_t offset_type,
                                          struct sparse_descriptor made)
{
    return (int32_t)offset_type == made.operand.index_type ? create(result, made)
                                                           : CUSPARSE_STATUS_NOT_SUPPORTED;
}

static struct sparse_descriptor in_blocks(struct sparse_descriptor made, int64_t rows,
                                          int64_t columns, cusparseOrder_t order)
{
    made.operand.block_rows = rows;
    made.operand.block_columns = columns;
    made.operand.order = order;
    return made;
}

static cusparseStatus_t destroy(const void *handle, uint32_t formats)
{
    struct sparse_descriptor *descriptor = sparse_descriptor_of(handle, formats);
    if (!descriptor)
        return handle ? CUSPARSE_STATUS_INVALID_VALUE : CUSPARSE_STATUS_SUCCESS;
    *(volatile int32_t *)&descriptor->operand.format = FORMAT_NONE;
    free(descriptor);
    return CUSPARSE_STATUS_SUCCESS;
}

/* Each has a second form, for constant arrays. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
/* clang-format off */
#define SIZES int64_t rows, int64_t columns, int64_t count
#define ARRAYS(data) data *outer, data *inner, data *values
#define TYPES cusparseIndexType_t index_type, cusparseIndexBase_t base, cudaDataType type
#define ENTRIES(format) \
    sparse_entries(format, rows, columns, count, outer, inner, values, index_type, base, type)

#define COMPRESSED(handle, data, format) \
    (handle *result, SIZES, ARRAYS(data), cusparseIndexType_t offset_type, TYPES) \
    { return create_compressed(result, offset_type, ENTRIES(format)); }
#define COORDINATES(handle, data) \
    (handle *result, SIZES, ARRAYS(data), TYPES) { return create(result, ENTRIES(FORMAT_COO)); }
#define BLOCKS(handle, data) \
    (handle *result, SIZES, int64_t block_rows, int64_t block_columns, ARRAYS(data), \
     cusparseIndexType_t offset_type, TYPES, cusparseOrder_t order) \
    { return create_compressed(result, offset_type, \
                               in_blocks(ENTRIES(FORMAT_BSR), block_rows, block_columns, order)); }
#define SPARSE_VECTOR(handle, data) \
    (handle *result, int64_t size, int64_t count, data *indices, data *values, TYPES) \
    { return create(result, sparse_entries(FORMAT_SPARSE_VECTOR, size, 1, count, indices, NULL, \
                                           values, index_type, base, type)); }
#define VECTOR(handle, data) \
    (handle *result, int64_t size, data *values, cudaDataType type) \
    { return create(result, sparse_vector(size, values, type)); }
#define MATRIX(handle, data) \
    (handle *result, int64_t rows, int64_t columns, int64_t leading, data *values, \
     cudaDataType type, cusparseOrder_t order) \
    { return create(result, sparse_matrix(rows, columns, leading, values, type, order)); }
#define DESTROY(handle, formats) (handle descriptor) { return destroy(descriptor, formats); }

cusparseStatus_t bare_cusparseCreateCsr COMPRESSED(cusparseSpMatDescr_t, void, FORMAT_CSR)
cusparseStatus_t bare_cusparseCreateConstCsr COMPRESSED(cusparseConstSpMatDescr_t, const void, FORMAT_CSR)
cusparseStatus_t bare_cusparseCreateCsc COMPRESSED(cusparseSpMatDescr_t, void, FORMAT_CSC)
cusparseStatus_t bare_cusparseCreateConstCsc COMPRESSED(cusparseConstSpMatDescr_t, const void, FORMAT_CSC)
cusparseStatus_t bare_cusparseCreateCoo COORDINATES(cusparseSpMatDescr_t, void)
cusparseStatus_t bare_cusparseCreateConstCoo COORDINATES(cusparseConstSpMatDescr_t, const void)
cusparseStatus_t bare_cusparseCreateBsr BLOCKS(cusparseSpMatDescr_t, void)
cusparseStatus_t bare_cusparseCreateConstBsr BLOCKS(cusparseConstSpMatDescr_t, const void)
cusparseStatus_t bare_cusparseCreateSpVec SPARSE_VECTOR(cusparseSpVecDescr_t, void)
cusparseStatus_t bare_cusparseCreateConstSpVec SPARSE_VECTOR(cusparseConstSpVecDescr_t, const void)
cusparseStatus_t bare_cusparseCreateDnVec VECTOR(cusparseDnVecDescr_t, void)
cusparseStatus_t bare_cusparseCreateConstDnVec VECTOR(cusparseConstDnVecDescr_t, const void)
cusparseStatus_t bare_cusparseCreateDnMat MATRIX(cusparseDnMatDescr_t, void)
cusparseStatus_t bare_cusparseCreateConstDnMat MATRIX(cusparseConstDnMatDescr_t, const void)
cusparseStatus_t bare_cusparseDestroySpMat DESTROY(cusparseConstSpMatDescr_t, AS_SPARSE)
cusparseStatus_t bare_cusparseDestroySpVec DESTROY(cusparseConstSpVecDescr_t, AS_SPARSE_VECTOR)
cusparseStatus_t bare_cusparseDestroyDnVec DESTROY(cusparseConstDnVecDescr_t, AS_VECTOR)
cusparseStatus_t bare_cusparseDestroyDnMat DESTROY(cusparseConstDnMatDescr_t, AS_MATRIX)
    /* clang-format on */
    // NOLINTEND(bugprone-macro-parentheses)
