/*
 * Which problems each routine takes, and in what order their steps come. The worker's spans are
 * right only for a problem that passes, as NVIDIA's library leaves some of this unchecked.
 */
#pragma once

#include <string.h>

#include "api/cusparse/routines.h"
#include "base/util.h"

static inline bool are_within(int64_t most, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] < 0 || values[i] > most)
            return false;
    return true;
}

static inline bool sizes_are_within(int64_t most, const struct sparse_operand *o)
{
    const int64_t sizes[] = {o->rows,       o->columns,       o->count,
                             o->block_rows, o->block_columns, o->leading};
    return are_within(most, sizes, COUNT_OF(sizes));
}

static inline bool is_sound_dense(const struct sparse_operand *o)
{
    if (o->format == FORMAT_VECTOR && (o->columns != 1 || o->order != CUSPARSE_ORDER_COL))
        return false;
    return o->leading >= sparse_line_length(o);
}

static inline bool is_sound_sparse(const struct sparse_operand *o)
{
    if (o->format == FORMAT_COO && o->strides[ARRAY_OUTER] != o->strides[ARRAY_INNER])
        return false;
    if (o->format != FORMAT_BSR && o->strides[ARRAY_INNER] != o->strides[ARRAY_VALUES])
        return false;
    return o->index_type >= CUSPARSE_INDEX_16U && o->index_type <= CUSPARSE_INDEX_64I &&
           (o->format != FORMAT_SPARSE_VECTOR || o->columns == 1) &&
           (o->index_type == CUSPARSE_INDEX_64I || sizes_are_within(INT32_MAX, o));
}

/* Whether a descriptor may hold this. */
static inline bool sparse_operand_is_sound(const struct sparse_operand *o)
{
    if (!sizes_are_within(SPAN_LIMIT, o) || !are_within(SPAN_LIMIT, o->strides, SPARSE_ARRAYS) ||
        !sparse_type_size(o->type) || o->batch < 1 ||
        (uint32_t)(o->base | o->fill | o->diagonal) > 1 ||
        (o->order != CUSPARSE_ORDER_COL && o->order != CUSPARSE_ORDER_ROW))
        return false;
    if (o->format == FORMAT_BSR ? !o->block_rows || !o->block_columns
                                : o->block_rows != 1 || o->block_columns != 1)
        return false;
    for (int array = 0; array < SPARSE_ARRAYS; array++)
        if (sparse_bytes(o, array).end == SPAN_LIMIT)
            return false;
    return sparse_is_dense(o) ? is_sound_dense(o) : is_sound_sparse(o);
}

static inline cusparseStatus_t check_operand(const struct sparse_problem *problem, int place)
{
    const struct sparse_operand *o = &problem->operands[place];
    uint32_t formats = sparse_traits(problem->routine)->formats[place];
    if (!formats)
        return o->format ? CUSPARSE_STATUS_INVALID_VALUE : CUSPARSE_STATUS_SUCCESS;
    if (o->format <= FORMAT_NONE || o->format > FORMAT_MATRIX || !sparse_operand_is_sound(o))
        return CUSPARSE_STATUS_INVALID_VALUE;
    if (!(formats & ONE_OF(o->format)) ||
        (!sparse_is_dense(o) && o->index_type == CUSPARSE_INDEX_16U) ||
        (o->batch > 1 && !sparse_routine_has(problem->routine, IS_BATCHED)))
        return CUSPARSE_STATUS_NOT_SUPPORTED;
    if (o->batch > 1 && o->batch != problem->operands[SPARSE_C].batch)
        return CUSPARSE_STATUS_INVALID_VALUE;
    bool is_narrow = sizes_are_within(INT32_MAX, o) && o->block_rows == o->block_columns &&
                     (sparse_is_dense(o) || o->index_type == CUSPARSE_INDEX_32I);
    return is_narrow || !sparse_is_older(problem->routine) ? CUSPARSE_STATUS_SUCCESS
                                                           : CUSPARSE_STATUS_INVALID_VALUE;
}

static inline bool shapes_agree(const struct sparse_problem *problem)
{
    const struct sparse_operand *a = problem->operands, *b = a + SPARSE_B, *c = a + SPARSE_C;
    int32_t on_a = problem->operations[0], on_b = problem->operations[1];
    if (sparse_routine_has(problem->routine, IS_PRODUCT))
        return sparse_height(a, on_a) == sparse_height(c, 0) &&
               sparse_width(a, on_a) == sparse_height(b, on_b) &&
               sparse_width(b, on_b) == sparse_width(c, 0) &&
               (!sparse_routine_has(problem->routine, IS_SOLVE) || a->rows == a->columns) &&
               (b->format != FORMAT_VECTOR || !on_b);
    for (const struct sparse_operand *o = a; o < c; o++)
        if (o->format && (o->rows != c->rows || o->columns != c->columns))
            return false;
    if (problem->routine == SPARSE_ADD && c->count != a->count + b->count)
        return false;
    return !on_a && !on_b &&
           (!sparse_routine_has(problem->routine, KEEPS_COUNT) || a->count == c->count);
}

/* The older routines have no parameter for these. */
static inline bool suits_blocks(const struct sparse_problem *problem)
{
    const struct sparse_operand *a = problem->operands, *b = a + SPARSE_B, *c = a + SPARSE_C;
    bool is_solve = sparse_routine_has(problem->routine, IS_SOLVE);
    if (problem->routine == SPARSE_BLOCK_MULTIPLY_VECTOR && a->block_rows < 2)
        return false;
    return (is_solve || !problem->operations[0]) && !sparse_is_by_rows(b) &&
           sparse_is_by_rows(c) == (is_solve && problem->operations[1]);
}

static inline bool is_mixed_product(const struct sparse_problem *problem)
{
    enum {
        DENSE = ONE_OF(SPARSE_MULTIPLY_VECTOR) | ONE_OF(SPARSE_MULTIPLY_MATRIX),
        SAMPLED_TOO = DENSE | ONE_OF(SPARSE_SAMPLE),
    };
    static const struct {
        int32_t types[SPARSE_OPERANDS + 1], routines;
    } mixtures[] = {
        {{CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_32F}, SAMPLED_TOO},
        {{CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, CUDA_R_32F}, SAMPLED_TOO},
        {{CUDA_R_16BF, CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F}, DENSE},
        {{CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F}, DENSE},
        {{CUDA_R_8I, CUDA_R_8I, CUDA_R_32F, CUDA_R_32F}, DENSE},
        {{CUDA_R_8I, CUDA_R_8I, CUDA_R_32I, CUDA_R_32I}, DENSE},
        {{CUDA_C_16F, CUDA_C_16F, CUDA_C_16F, CUDA_C_32F}, DENSE},
        {{CUDA_C_16BF, CUDA_C_16BF, CUDA_C_16BF, CUDA_C_32F}, DENSE},
        {{CUDA_R_32F, CUDA_C_32F, CUDA_C_32F, CUDA_C_32F}, DENSE},
        {{CUDA_R_64F, CUDA_C_64F, CUDA_C_64F, CUDA_C_64F}, DENSE},
        {{CUDA_R_32F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F}, ONE_OF(SPARSE_MULTIPLY_VECTOR)},
        {{CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_16F}, ONE_OF(SPARSE_MULTIPLY_SPARSE)},
        {{CUDA_R_16BF, CUDA_R_16BF, CUDA_R_16BF, CUDA_R_16BF}, ONE_OF(SPARSE_MULTIPLY_SPARSE)},
    };
    const struct sparse_operand *o = problem->operands;
    const int32_t types[] = {o[SPARSE_A].type, o[SPARSE_B].type, o[SPARSE_C].type,
                             problem->compute_type};
    for (size_t i = 0; i < COUNT_OF(mixtures); i++)
        if (mixtures[i].routines & ONE_OF(problem->routine) &&
            !memcmp(mixtures[i].types, types, sizeof types))
            return true;
    return false;
}

static inline bool types_agree(const struct sparse_problem *problem)
{
    int32_t type = problem->compute_type;
    if (is_mixed_product(problem))
        return true;
    for (int i = 0; i < SPARSE_OPERANDS; i++)
        if (problem->operands[i].format && problem->operands[i].type != type)
            return false;
    if (sparse_routine_has(problem->routine, IS_PRODUCT | HAS_BETA))
        return type == CUDA_R_32F || type == CUDA_R_64F || type == CUDA_C_32F || type == CUDA_C_64F;
    return problem->routine < SPARSE_COMPRESS || type == CUDA_R_32I;
}

static inline bool operations_are_valid(const struct sparse_problem *problem)
{
    for (int i = 0; i < 2; i++) {
        int32_t type = problem->operands[i].type;
        bool may_conjugate = sparse_is_older(problem->routine) || type == CUDA_C_32F ||
                             type == CUDA_C_64F || type == CUDA_C_16F || type == CUDA_C_16BF;
        if ((uint32_t)problem->operations[i] > (may_conjugate ? 2U : 1U))
            return false;
    }
    return true;
}

static inline bool has_step(int32_t routine, int32_t step)
{
    switch (step) {
    case STEP_MEASURE:
        return !sparse_routine_has(routine, HAS_NO_BUFFER);
    case STEP_ANALYSE:
        return sparse_routine_has(routine, HAS_ANALYSIS);
    case STEP_MEASURE_PRODUCT:
    case STEP_COMPUTE_PRODUCT:
        return routine == SPARSE_MULTIPLY_SPARSE;
    case STEP_FIND_PIVOT:
        return sparse_is_block_solve(routine);
    default:
        return step == STEP_RUN;
    }
}

static inline cusparseStatus_t sparse_check(const struct sparse_problem *problem, int32_t step)
{
    int32_t routine = problem->routine;
    if ((uint32_t)routine >= SPARSE_ROUTINES || !has_step(routine, step) ||
        (uint32_t)problem->moves_values > 1 || problem->algorithm < 0)
        return CUSPARSE_STATUS_INVALID_VALUE;
    for (int place = 0; place < SPARSE_OPERANDS; place++) {
        cusparseStatus_t status = check_operand(problem, place);
        if (status)
            return status;
    }
    if (!operations_are_valid(problem) || !shapes_agree(problem) ||
        (sparse_is_older(routine) && sparse_routine_has(routine, IS_PRODUCT) &&
         !suits_blocks(problem)))
        return CUSPARSE_STATUS_INVALID_VALUE;
    if (!types_agree(problem) ||
        (uint32_t)problem->algorithm > sparse_traits(routine)->last_algorithm ||
        (routine == SPARSE_MULTIPLY_SPARSE && (problem->operations[0] || problem->operations[1])))
        return CUSPARSE_STATUS_NOT_SUPPORTED;
    return CUSPARSE_STATUS_SUCCESS;
}

/* How far a routine with a plan has come. */
struct sparse_progress {
    struct sparse_problem problem;
    enum sparse_step reached; /* STEP_MEASURE until an analysis has succeeded */
    int64_t count;            /* of a product's entries */
};

/* Without what an analysis is not told, or finds out. */
static inline struct sparse_problem as_analysed(const struct sparse_problem *problem)
{
    struct sparse_problem known = *problem;
    known.operands[SPARSE_C].count = 0;
    if (sparse_is_block_solve(problem->routine))
        known.operands[SPARSE_B].leading = known.operands[SPARSE_C].leading = 0;
    return known;
}

/* For a step after the analysis, of a problem that has passed sparse_check. */
static inline cusparseStatus_t sparse_check_progress(const struct sparse_progress *progress,
                                                     const struct sparse_problem *problem,
                                                     enum sparse_step step)
{
    bool is_generic_solve = problem->routine <= SPARSE_SOLVE_MATRIX;
    if (progress->reached < STEP_ANALYSE)
        return is_generic_solve ? CUSPARSE_STATUS_NOT_INITIALIZED : CUSPARSE_STATUS_INVALID_VALUE;
    struct sparse_problem then = as_analysed(&progress->problem), now = as_analysed(problem);
    if (memcmp(&then, &now, sizeof now) != 0)
        return CUSPARSE_STATUS_INVALID_VALUE;
    if (problem->routine != SPARSE_MULTIPLY_SPARSE || step == STEP_MEASURE_PRODUCT)
        return CUSPARSE_STATUS_SUCCESS;
    bool is_ready = step != STEP_RUN || (progress->reached == STEP_COMPUTE_PRODUCT &&
                                         problem->operands[SPARSE_C].count == progress->count);
    return is_ready ? CUSPARSE_STATUS_SUCCESS : CUSPARSE_STATUS_INVALID_VALUE;
}

static inline void sparse_note_progress(struct sparse_progress *progress,
                                        const struct sparse_problem *problem, enum sparse_step step,
                                        cusparseStatus_t status, int64_t count)
{
    if (step == STEP_ANALYSE)
        *progress = (struct sparse_progress){*problem, status ? STEP_MEASURE : step, 0};
    if (step == STEP_COMPUTE_PRODUCT)
        *progress = (struct sparse_progress){*problem, status ? STEP_ANALYSE : step, count};
}
