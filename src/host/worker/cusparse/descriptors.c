/* Makes the host library's own descriptors and state for a problem. */
#include "host/worker/cusparse/work.h"

static cusparseStatus_t create(const struct sparse_operand *o, void *const *arrays, void *made)
{
    void *outer = arrays[ARRAY_OUTER], *inner = arrays[ARRAY_INNER], *values = arrays[ARRAY_VALUES];
    switch (o->format) {
    case FORMAT_CSR:
        return HOST(CreateCsr, made, o->rows, o->columns, o->count, outer, inner, values,
                    o->index_type, o->index_type, o->base, o->type);
    case FORMAT_CSC:
        return HOST(CreateCsc, made, o->rows, o->columns, o->count, outer, inner, values,
                    o->index_type, o->index_type, o->base, o->type);
    case FORMAT_COO:
        return HOST(CreateCoo, made, o->rows, o->columns, o->count, outer, inner, values,
                    o->index_type, o->base, o->type);
    case FORMAT_BSR:
        return HOST(CreateBsr, made, o->rows, o->columns, o->count, o->block_rows, o->block_columns,
                    outer, inner, values, o->index_type, o->index_type, o->base, o->type, o->order);
    case FORMAT_SPARSE_VECTOR:
        return HOST(CreateSpVec, made, o->rows, o->count, outer, values, o->index_type, o->base,
                    o->type);
    case FORMAT_VECTOR:
        return HOST(CreateDnVec, made, o->rows, values, o->type);
    default:
        return HOST(CreateDnMat, made, o->rows, o->columns, o->leading, values, o->type, o->order);
    }
}

static cusparseStatus_t set_batch(const struct sparse_operand *o, void *made)
{
    int64_t outer = o->strides[ARRAY_OUTER], values = o->strides[ARRAY_VALUES];
    switch (o->format) {
    case FORMAT_CSR:
        return HOST(CsrSetStridedBatch, made, o->batch, outer, values);
    case FORMAT_COO:
        return HOST(CooSetStridedBatch, made, o->batch, values);
    case FORMAT_BSR:
        return HOST(BsrSetStridedBatch, made, o->batch, outer, o->strides[ARRAY_INNER], values);
    case FORMAT_MATRIX:
        return HOST(DnMatSetStridedBatch, made, o->batch, values);
    default:
        return CUSPARSE_STATUS_NOT_SUPPORTED;
    }
}

static cusparseStatus_t describe_generic(const struct sparse_operand *o, void *const *arrays,
                                         void **made)
{
    int32_t fill = o->fill, diagonal = o->diagonal;
    bool is_matrix = ONE_OF(o->format) & AS_SPARSE;
    cusparseStatus_t status = create(o, arrays, (void *)made);
    if (!status && o->batch > 1)
        status = set_batch(o, *made);
    if (!status && is_matrix && fill)
        status = HOST(SpMatSetAttribute, *made, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill);
    if (!status && is_matrix && diagonal)
        status =
            HOST(SpMatSetAttribute, *made, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal);
    return status;
}

static cusparseStatus_t describe_older(const struct sparse_operand *o, cusparseMatDescr_t *made)
{
    cusparseStatus_t status = HOST(CreateMatDescr, made);
    if (!status)
        status = HOST(SetMatIndexBase, *made, o->base);
    if (!status)
        status = HOST(SetMatFillMode, *made, o->fill);
    return status ? status : HOST(SetMatDiagType, *made, o->diagonal);
}

cusparseStatus_t sparse_describe(struct sparse_work *work)
{
    cusparseStatus_t status = CUSPARSE_STATUS_SUCCESS;
    for (int place = 0; place < SPARSE_OPERANDS && !status; place++) {
        const struct sparse_operand *o = &work->problem->operands[place];
        if (o->format && !sparse_is_older(work->problem->routine))
            status = describe_generic(o, work->arrays[place], &work->descriptors.operands[place]);
        else if (sparse_has_offsets(o))
            status = describe_older(o, &work->descriptors.older[place]);
    }
    return status;
}

void sparse_descriptors_destroy(const struct sparse_problem *problem,
                                const struct sparse_descriptors *descriptors)
{
    for (int place = 0; place < SPARSE_OPERANDS; place++) {
        void *made = descriptors->operands[place];
        int32_t format = problem->operands[place].format;
        if (descriptors->older[place])
            HOST(DestroyMatDescr, descriptors->older[place]);
        else if (made && format == FORMAT_MATRIX)
            HOST(DestroyDnMat, made);
        else if (made && format == FORMAT_VECTOR)
            HOST(DestroyDnVec, made);
        else if (made && format == FORMAT_SPARSE_VECTOR)
            HOST(DestroySpVec, made);
        else if (made)
            HOST(DestroySpMat, made);
    }
}

/* No routine with a plan takes another format. */
static cusparseStatus_t repoint(int32_t format, void *made, void *const *arrays)
{
    void *outer = arrays[ARRAY_OUTER], *inner = arrays[ARRAY_INNER], *values = arrays[ARRAY_VALUES];
    switch (format) {
    case FORMAT_CSR:
        return HOST(CsrSetPointers, made, outer, inner, values);
    case FORMAT_COO:
        return HOST(CooSetPointers, made, outer, inner, values);
    case FORMAT_VECTOR:
        return HOST(DnVecSetValues, made, values);
    default:
        return HOST(DnMatSetValues, made, values);
    }
}

cusparseStatus_t sparse_repoint(const struct sparse_work *work)
{
    cusparseStatus_t status = CUSPARSE_STATUS_SUCCESS;
    for (int place = 0; place < SPARSE_OPERANDS && !status; place++)
        if (work->descriptors.operands[place])
            status = repoint(work->problem->operands[place].format,
                             work->descriptors.operands[place], work->arrays[place]);
    return status;
}

cusparseStatus_t sparse_state_open(int32_t routine, void **state)
{
    void *made = (void *)state;
    switch (routine) {
    case SPARSE_SOLVE_VECTOR:
        return HOST(SpSV_createDescr, made);
    case SPARSE_SOLVE_MATRIX:
        return HOST(SpSM_createDescr, made);
    case SPARSE_MULTIPLY_SPARSE:
        return HOST(SpGEMM_createDescr, made);
    case SPARSE_BLOCK_SOLVE_VECTOR:
        return HOST(CreateBsrsv2Info, made);
    case SPARSE_BLOCK_SOLVE_MATRIX:
        return HOST(CreateBsrsm2Info, made);
    default:
        return CUSPARSE_STATUS_SUCCESS;
    }
}

cusparseStatus_t sparse_state_close(int32_t routine, void *state)
{
    switch (state ? routine : SPARSE_ROUTINES) {
    case SPARSE_SOLVE_VECTOR:
        return HOST(SpSV_destroyDescr, state);
    case SPARSE_SOLVE_MATRIX:
        return HOST(SpSM_destroyDescr, state);
    case SPARSE_MULTIPLY_SPARSE:
        return HOST(SpGEMM_destroyDescr, state);
    case SPARSE_BLOCK_SOLVE_VECTOR:
        return HOST(DestroyBsrsv2Info, state);
    case SPARSE_BLOCK_SOLVE_MATRIX:
        return HOST(DestroyBsrsm2Info, state);
    default:
        return CUSPARSE_STATUS_SUCCESS;
    }
}
