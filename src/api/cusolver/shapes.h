/* The operands of each family of routines, and what makes a problem valid. */
#pragma once

#include "api/cusolver/routines.h"
#include "protocol/span.h"

enum {
    SHAPE_WRITTEN = 1 << 0,
    SHAPE_OPTIONAL = 1 << 1,
    /* It holds no result. It keeps its span, as NVIDIA's library works in some of these. */
    SHAPE_UNWANTED = 1 << 2,
    SHAPE_LISTED = 1 << 3, /* an array of pointers, which only the device follows */
};

/* A batch of matrices. A vector has one column, and an operand that a routine lacks has none. */
struct solver_shape {
    cudaDataType type;
    unsigned flags;
    int64_t rows, columns, leading, stride, count;
};

struct solver_shapes {
    struct solver_shape of[SOLVER_OPERANDS];
    bool fits; /* the sizes agree with one another */
};

static inline bool solver_knows_type(int64_t type)
{
    return type == CUDA_R_32F || type == CUDA_R_64F || type == CUDA_C_32F || type == CUDA_C_64F;
}

static inline cudaDataType solver_real_type(cudaDataType type)
{
    return type == CUDA_R_32F || type == CUDA_C_32F ? CUDA_R_32F : CUDA_R_64F;
}

static inline cudaDataType solver_complex_type(cudaDataType type)
{
    return solver_real_type(type) == CUDA_R_32F ? CUDA_C_32F : CUDA_C_64F;
}

static inline bool solver_is_real(const struct solver_problem *p)
{
    return p->type == CUDA_R_32F || p->type == CUDA_R_64F;
}

static inline unsigned solver_type_size(cudaDataType type)
{
    return type == CUDA_R_32F || type == CUDA_R_32I ? 4 : type == CUDA_C_64F ? 16 : 8;
}

static inline int64_t solver_batch(const struct solver_problem *p)
{
    return SOLVER_TAKES_VALUE(p, batch) ? p->values.batch : 1;
}

/* The unit of a workspace's size. */
static inline unsigned solver_work_unit(const struct solver_problem *p)
{
    return SOLVER_TAKES_VALUE(p, type_a) ? 1 : solver_type_size(p->type);
}

static inline struct solver_shape solver_matrix(const struct solver_problem *p, int64_t rows,
                                                int64_t columns, int64_t leading, unsigned flags)
{
    return (struct solver_shape){p->type,        flags,   rows,
                                 columns,        leading, span_bound((wide)leading * columns),
                                 solver_batch(p)};
}

static inline struct solver_shape solver_vector(const struct solver_problem *p, cudaDataType type,
                                                int64_t length, unsigned flags)
{
    length = length > 0 ? length : 0;
    return (struct solver_shape){type, flags, length, 1, length, length, solver_batch(p)};
}

static inline unsigned solver_result_if(bool is_wanted)
{
    return is_wanted ? SHAPE_WRITTEN : SHAPE_UNWANTED;
}

static inline void solver_shape_direct(const struct solver_problem *p, struct solver_shapes *s)
{
    const struct solver_values *v = &p->values;
    enum solver_family family = solver_routine_of(p)->family;
    bool solves = SOLVER_TAKES_VALUE(p, nrhs);
    unsigned listed = SOLVER_TAKES_VALUE(p, batch) ? SHAPE_LISTED : 0;
    unsigned written = solves ? 0 : SHAPE_WRITTEN;
    int64_t m = family == FAMILY_GETRF ? v->m : v->n;
    s->of[SOLVER_A] = solver_matrix(p, m, v->n, v->lda, written | listed);
    if (solves) {
        s->of[SOLVER_B] = solver_matrix(p, v->n, v->nrhs, v->ldb, SHAPE_WRITTEN | listed);
        s->of[SOLVER_INFO].stride = 0;
    }
    if (SOLVER_TAKES(p, operands[SOLVER_PIVOTS]))
        s->of[SOLVER_PIVOTS] =
            solver_vector(p, SOLVER_TAKES_VALUE(p, type_a) ? CUDA_R_64I : CUDA_R_32I,
                          m < v->n ? m : v->n, written | SHAPE_OPTIONAL);
}

static inline void solver_shape_reflectors(const struct solver_problem *p, struct solver_shapes *s)
{
    const struct solver_values *v = &p->values;
    cudaDataType real = solver_real_type(p->type);
    int64_t m = SOLVER_TAKES_VALUE(p, m) ? v->m : v->n, least = m < v->n ? m : v->n;
    int64_t order = v->side == CUBLAS_SIDE_LEFT ? m : v->n;
    s->of[SOLVER_A] = solver_matrix(p, m, v->n, v->lda, SHAPE_WRITTEN);
    s->of[SOLVER_TAU] = solver_vector(p, p->type, least, SHAPE_WRITTEN);
    switch (solver_routine_of(p)->family) {
    case FAMILY_ORGQR:
        s->of[SOLVER_TAU] = solver_vector(p, p->type, v->k, 0);
        s->fits = v->k <= v->n && v->n <= m;
        return;
    case FAMILY_ORMQR:
        s->of[SOLVER_A] = solver_matrix(p, order, v->k, v->lda, 0);
        s->of[SOLVER_TAU] = solver_vector(p, p->type, v->k, 0);
        s->of[SOLVER_B] = solver_matrix(p, m, v->n, v->ldb, SHAPE_WRITTEN);
        s->fits = v->k <= order;
        return;
    case FAMILY_GEBRD:
        s->of[SOLVER_TAUP] = s->of[SOLVER_TAU];
        s->of[SOLVER_W] = s->of[SOLVER_E] = solver_vector(p, real, least, SHAPE_WRITTEN);
        return;
    case FAMILY_SYTRD:
        s->of[SOLVER_W] = solver_vector(p, real, m, SHAPE_WRITTEN);
        s->of[SOLVER_E] = solver_vector(p, real, m - 1, SHAPE_WRITTEN);
        s->of[SOLVER_TAU] = solver_vector(p, p->type, m - 1, SHAPE_WRITTEN);
        return;
    case FAMILY_ORGTR:
        s->of[SOLVER_TAU] = solver_vector(p, p->type, m - 1, 0);
        return;
    default:
        return;
    }
}

static inline void solver_shape_eigen(const struct solver_problem *p, struct solver_shapes *s)
{
    const struct solver_values *v = &p->values;
    enum solver_family family = solver_routine_of(p)->family;
    s->of[SOLVER_A] = solver_matrix(p, v->n, v->n, v->lda, SHAPE_WRITTEN);
    /* Complex eigenvalues take the same room as their real parts and then their imaginary ones. */
    s->of[SOLVER_W] = solver_vector(
        p, family == FAMILY_GEEV ? solver_complex_type(p->type) : solver_real_type(p->type), v->n,
        SHAPE_WRITTEN);
    if (family == FAMILY_SYGV)
        s->of[SOLVER_B] = solver_matrix(p, v->n, v->n, v->ldb, SHAPE_WRITTEN);
    if (family == FAMILY_GEEV) {
        s->of[SOLVER_U] = solver_matrix(p, v->n, v->n, v->ldu, solver_result_if(v->jobvl));
        s->of[SOLVER_V] = solver_matrix(p, v->n, v->n, v->ldv, solver_result_if(v->jobvr));
    }
    if (v->range == CUSOLVER_EIG_RANGE_I)
        s->fits = !v->n || (1 <= v->il && v->il <= v->iu && v->iu <= v->n);
}

static inline void solver_shape_singular(const struct solver_problem *p, struct solver_shapes *s)
{
    const struct solver_values *v = &p->values;
    enum solver_family family = solver_routine_of(p)->family;
    cudaDataType real = solver_real_type(p->type);
    int64_t m = v->m, n = v->n, kept = family == FAMILY_GESVDA ? v->k : m < n ? m : n;
    s->of[SOLVER_A] = solver_matrix(p, m, n, v->lda, family == FAMILY_GESVDA ? 0 : SHAPE_WRITTEN);
    s->of[SOLVER_W] = solver_vector(p, real, kept, SHAPE_WRITTEN);
    if (family == FAMILY_GESVD) {
        s->of[SOLVER_U] = solver_matrix(p, m, v->jobu == 'A' ? m : kept, v->ldu,
                                        solver_result_if(v->jobu == 'A' || v->jobu == 'S'));
        s->of[SOLVER_V] = solver_matrix(p, v->jobvt == 'A' ? n : kept, n, v->ldv,
                                        solver_result_if(v->jobvt == 'A' || v->jobvt == 'S'));
        s->of[SOLVER_E] = solver_vector(p, real, kept - 1, SHAPE_UNWANTED);
        s->fits = v->jobu != 'O' || v->jobvt != 'O';
        return;
    }
    bool is_thin = family == FAMILY_GESVDA || v->econ;
    s->of[SOLVER_U] = solver_matrix(p, m, is_thin ? kept : m, v->ldu, solver_result_if(v->jobz));
    s->of[SOLVER_V] = solver_matrix(p, n, is_thin ? kept : n, v->ldv, solver_result_if(v->jobz));
    if (family == FAMILY_GESVDA) {
        s->of[SOLVER_A].stride = v->stride_a;
        s->of[SOLVER_W].stride = v->stride_w;
        s->of[SOLVER_U].stride = v->stride_u;
        s->of[SOLVER_V].stride = v->stride_v;
        s->fits = kept <= n && n <= m;
    }
}

static inline bool solver_is_job_letter(int64_t letter)
{
    return letter == 'A' || letter == 'S' || letter == 'O' || letter == 'N';
}

/* Whether it names a routine, and the library will see each value as it stands here. */
static inline bool solver_is_well_formed(const struct solver_problem *p)
{
    if (p->routine >= SOLVER_ROUTINE_COUNT || !solver_knows_type(p->type))
        return false;
    const int64_t *values = (const int64_t *)&p->values;
    unsigned __int128 bit = SOLVER_BIT(problem.values);
    for (size_t i = 0; i < sizeof p->values / sizeof *values; i++, bit <<= 1) {
        bool is_stride = &values[i] >= &p->values.stride_a && &values[i] <= &p->values.stride_v;
        if (!(solver_routine_of(p)->parameters & bit) ? values[i] != 0
                                                      : !is_stride && values[i] != (int)values[i])
            return false;
    }
    return !SOLVER_TAKES_VALUE(p, type_a) || p->values.type_a == p->type;
}

static inline bool solver_has_valid_options(const struct solver_problem *p)
{
    const struct solver_values *v = &p->values;
    return (uint64_t)(v->uplo | v->diag | v->side | v->jobz | v->jobvl | v->jobvr) <= 1 &&
           (uint64_t)v->trans <= CUBLAS_OP_C && (v->m | v->n | v->k | v->nrhs | v->batch) >= 0 &&
           (!SOLVER_TAKES_VALUE(p, itype) ||
            (v->itype >= CUSOLVER_EIG_TYPE_1 && v->itype <= CUSOLVER_EIG_TYPE_3)) &&
           (!SOLVER_TAKES_VALUE(p, range) ||
            (v->range >= CUSOLVER_EIG_RANGE_ALL && v->range <= CUSOLVER_EIG_RANGE_V)) &&
           (!SOLVER_TAKES_VALUE(p, jobu) ||
            (solver_is_job_letter(v->jobu) && solver_is_job_letter(v->jobvt)));
}

/* All are empty, and do not fit, unless the problem is well formed and its options valid. */
static inline struct solver_shapes solver_shapes_of(const struct solver_problem *p)
{
    struct solver_shapes s = {.fits = solver_is_well_formed(p) && solver_has_valid_options(p)};
    if (!s.fits)
        return s;
    enum solver_family family = solver_routine_of(p)->family;
    s.of[SOLVER_INFO] = solver_vector(p, CUDA_R_32I, 1, SHAPE_WRITTEN | SHAPE_OPTIONAL);
    if (family < FAMILY_GEQRF)
        solver_shape_direct(p, &s);
    else if (family < FAMILY_SYEV)
        solver_shape_reflectors(p, &s);
    else if (family < FAMILY_GESVD)
        solver_shape_eigen(p, &s);
    else
        solver_shape_singular(p, &s);
    return s;
}

static inline bool solver_has_valid_types(const struct solver_problem *p)
{
    const struct solver_values *v = &p->values;
    bool is_general = solver_routine_of(p)->family == FAMILY_GEEV;
    return (!SOLVER_TAKES_VALUE(p, type_b) || v->type_b == p->type) &&
           (!SOLVER_TAKES_VALUE(p, type_tau) || v->type_tau == p->type) &&
           (!SOLVER_TAKES_VALUE(p, type_u) || (v->type_u == p->type && v->type_v == p->type)) &&
           (!SOLVER_TAKES_VALUE(p, type_w) ||
            (is_general ? v->type_w == p->type || v->type_w == solver_complex_type(p->type)
                        : v->type_w == solver_real_type(p->type)));
}

/* The spans hold only for such a problem, so the library is given no other. */
static inline bool solver_is_valid(const struct solver_problem *p, const struct solver_shapes *s)
{
    for (int i = 0; i < SOLVER_OPERANDS; i++)
        if (!(s->of[i].flags & SHAPE_UNWANTED) && s->of[i].leading < s->of[i].rows)
            return false;
    return s->fits && solver_has_valid_types(p);
}

/* For each pivot in turn. In LDL two negative ones together stand for a block, which must end. */
static inline bool solver_pivot_fits(const struct solver_problem *p, int64_t pivot,
                                     bool *is_in_block)
{
    bool is_of_block = pivot < 0 && solver_routine_of(p)->family == FAMILY_SYTRS;
    bool fits =
        is_of_block ? pivot >= -p->values.n : pivot >= 1 && pivot <= p->values.n && !*is_in_block;
    *is_in_block ^= is_of_block;
    return fits;
}

/* It is never doubtful, as the guest waits for the first status of each problem anyway. */
static inline struct span solver_span(const struct solver_shape *shape)
{
    struct span span = span_with_size(span_of(shape->count), sizeof(void *));
    if (!(shape->flags & SHAPE_LISTED)) {
        span = span_repeat(span_of(shape->rows), shape->columns, shape->leading);
        /* A library may set the first info of an empty batch. */
        span = span_repeat(span, shape->count ? shape->count : 1, shape->stride);
        span = span_with_size(span, solver_type_size(shape->type));
    }
    return span_in_bytes(span);
}

static inline struct span solver_bytes(const struct solver_problem *p, enum solver_operand operand)
{
    struct solver_shapes shapes = solver_shapes_of(p);
    return solver_span(&shapes.of[operand]);
}
