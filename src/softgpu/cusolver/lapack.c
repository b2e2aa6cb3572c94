#include "softgpu/cusolver/lapack.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "softgpu/cublas/factorisations.h"
#include "softgpu/cublas/openblas.h"
#include "softgpu/cublas/routine.h"

/* In the order of enum solver_operand. The first four are followed by a leading dimension. */
static const char operand_letters[] = "ABUVWETQP";

/*
 * In the arguments, a capital is an operand, and: u fill, d diagonal, s side, t operation, z l r
 * whether vectors are wanted, j y which singular vectors, i the pencil's type, m n k, h right-hand
 * sides, c imaginary parts if the matrix is real, w a workspace, and x a real one if it is not.
 */
static const struct {
    char real[8], other[8], arguments[12];
} routines[] = {
    [FAMILY_POTRF] = {"potrf", "potrf", "unA"},
    [FAMILY_POTRS] = {"potrs", "potrs", "unhAB"},
    [FAMILY_POTRI] = {"potri", "potri", "unA"},
    [FAMILY_TRTRI] = {"trtri", "trtri", "udnA"},
    [FAMILY_GETRF] = {"getrf", "getrf", "mnAP"},
    [FAMILY_GETRS] = {"getrs", "getrs", "tnhAPB"},
    [FAMILY_SYTRF] = {"sytrf", "sytrf", "unAPw"},
    [FAMILY_SYTRS] = {"sytrs", "sytrs", "unhAPB"},
    [FAMILY_GEQRF] = {"geqrf", "geqrf", "mnATw"},
    [FAMILY_ORGQR] = {"orgqr", "ungqr", "mnkATw"},
    [FAMILY_ORMQR] = {"ormqr", "unmqr", "stmnkATBw"},
    [FAMILY_GEBRD] = {"gebrd", "gebrd", "mnAWETQw"},
    [FAMILY_SYTRD] = {"sytrd", "hetrd", "unAWETw"},
    [FAMILY_ORGTR] = {"orgtr", "ungtr", "unATw"},
    [FAMILY_SYEV] = {"syev", "heev", "zunAWwx"},
    [FAMILY_SYGV] = {"sygv", "hegv", "izunABWwx"},
    [FAMILY_GEEV] = {"geev", "geev", "lrnAWcUVwx"},
    [FAMILY_GESVD] = {"gesvd", "gesvd", "jymnAWUVwx"},
    [FAMILY_GESVDJ] = {"gesvd", "gesvd", "jymnAWUVwx"},
    [FAMILY_GESVDA] = {"gesvd", "gesvd", "jymnAWUVwx"},
};

struct room {
    void *work, *real_work;
    int size;
};

static enum solver_family family_of(const struct member *member)
{
    return solver_routine_of(member->problem)->family;
}

void *lapack_find(const struct solver_problem *p)
{
    enum solver_family family = solver_routine_of(p)->family;
    char name[12];
    snprintf(name, sizeof name, "%s%s", IN_PRECISION(p->type, ""),
             solver_is_real(p) ? routines[family].real : routines[family].other);
    return openblas_find(name);
}

/* As LAPACK takes it: a number, or a character in the first byte. */
static int value_for(const struct solver_values *v, char letter)
{
    const int64_t values[] = {"LU"[v->uplo], "NU"[v->diag],  "LR"[v->side],  "NTC"[v->trans],
                              "NV"[v->jobz], "NV"[v->jobvl], "NV"[v->jobvr], v -> jobu,
                              v -> jobvt,    v -> itype,     v -> m,         v -> n,
                              v -> k,        v -> nrhs};
    static const char letters[] = "udstzlrjyimnkh";
    return (int)values[strchr(letters, letter) - letters];
}

static void call(struct member *member, const struct room *room)
{
    const struct solver_problem *p = member->problem;
    const void *arguments[MOST_FORTRAN_ARGUMENTS] = {0}, **next = arguments;
    int values[MOST_FORTRAN_ARGUMENTS], *value = values;
    for (const char *letter = routines[family_of(member)].arguments; *letter; letter++) {
        const char *operand = strchr(operand_letters, *letter);
        if (operand) {
            const struct view *view = &member->operands[operand - operand_letters];
            *next++ = view->bytes;
            if (operand - operand_letters < SOLVER_W)
                *next++ = &view->leading;
        } else if (*letter == 'w') {
            *next++ = room->work;
            *next++ = &room->size;
        } else if (*letter == 'x' && !solver_is_real(p)) {
            *next++ = room->real_work;
        } else if (*letter == 'c' && solver_is_real(p)) {
            *next++ = member->operands[SOLVER_W].bytes + p->values.n * solver_type_size(p->type);
        } else if (*letter != 'x' && *letter != 'c') {
            *value = value_for(&p->values, *letter);
            *next++ = value++;
        }
    }
    *next = &member->info;
    openblas_call(lapack_find(p), arguments);
}

static bool call_with_room(struct member *member)
{
    const struct solver_problem *p = member->problem;
    const struct element *element = element_find(p->type);
    double complex wanted = 0;
    struct room room = {&wanted, &wanted, -1};
    if (strchr(routines[family_of(member)].arguments, 'w'))
        call(member, &room);
    /* A float may have rounded the size down. */
    room.size = saturated((int64_t)(creal(element_get(element, &wanted)) * 1.001) + 1);
    room.work = calloc((size_t)room.size, element->size);
    room.real_work = calloc(5 * (size_t)p->values.n + 1, sizeof(double));
    bool has_room = room.work && room.real_work;
    if (has_room)
        call(member, &room);
    free(room.work);
    free(room.real_work);
    return has_room;
}

static bool has_valid_pivots(const struct member *member)
{
    const int *pivots = (const int *)member->operands[SOLVER_PIVOTS].bytes;
    int n = (int)member->problem->values.n;
    bool is_in_block = false;
    for (int i = 0; i < n; i++)
        if (!solver_pivot_fits(member->problem, pivots[i], &is_in_block))
            return false;
    return !is_in_block;
}

static bool solve_with_pivots(struct member *member)
{
    static const struct error bad_pivot = {"a cuSOLVER routine was given pivots that do not fit"};
    if (!member->operands[SOLVER_PIVOTS].bytes) {
        struct member in_order = *member;
        int n = (int)member->problem->values.n, *pivots = calloc((size_t)n, sizeof *pivots);
        for (int i = 0; pivots && i < n; i++)
            pivots[i] = i + 1;
        in_order.operands[SOLVER_PIVOTS].bytes = (uint8_t *)pivots;
        bool has_room = pivots && call_with_room(&in_order);
        free(pivots);
        return has_room;
    }
    if (has_valid_pivots(member))
        return call_with_room(member);
    context_fault(member->context, CUDA_ERROR_ILLEGAL_ADDRESS, &bad_pivot);
    return true;
}

/* LAPACK's iterations may never end on other numbers. */
static bool is_finite(const struct member *member, struct view a)
{
    const struct solver_problem *p = member->problem;
    bool is_upper = p->values.uplo == CUBLAS_FILL_MODE_UPPER;
    for (int column = 0; a.bytes && column < p->values.n; column++)
        for (int row = 0; row < a.leading; row++) {
            double complex value = view_get(a, row, column);
            bool is_read =
                !SOLVER_TAKES_VALUE(p, uplo) || (is_upper ? row <= column : row >= column);
            if (is_read && !(isfinite(creal(value)) && isfinite(cimag(value))))
                return false;
        }
    return true;
}

static void give_up(struct member *member)
{
    struct view values = member->operands[SOLVER_W];
    for (int i = 0; values.bytes && i < values.leading; i++)
        view_put(values, i, 0, NAN);
    member->info = values.leading + 1;
}

/* LAPACK gives all the real parts first. */
static bool solve_general(struct member *member)
{
    const struct solver_problem *p = member->problem;
    if (p->values.type_w == p->type)
        return call_with_room(member);
    int n = (int)p->values.n;
    struct view values = member->operands[SOLVER_W];
    struct view parts = {calloc((size_t)n, values.element->size), element_find(p->type), n};
    member->operands[SOLVER_W] = parts;
    bool has_room = parts.bytes && call_with_room(member);
    for (int i = 0; has_room && i < n; i++)
        view_put(values, i, 0, view_get(parts, i, 0) + I * view_get(parts, i, 1));
    member->operands[SOLVER_W] = values;
    free(parts.bytes);
    return has_room;
}

static struct view new_matrix(cudaDataType type, int64_t rows, int64_t columns)
{
    const struct element *element = element_find(type);
    return (struct view){calloc(max_u64(rows * columns, 1), element->size), element, (int)rows};
}

static void keep_singular(struct member *member, const struct member *whole)
{
    const struct solver_shapes shapes = solver_shapes_of(member->problem);
    const struct view *to = member->operands, *from = whole->operands;
    for (int i = 0; i < from[SOLVER_W].leading; i++)
        if (i < shapes.of[SOLVER_W].rows)
            view_put(to[SOLVER_W], i, 0, view_get(from[SOLVER_W], i, 0));
        else
            member->error = hypot(member->error, creal(view_get(from[SOLVER_W], i, 0)));
    if (to[SOLVER_U].bytes)
        memcpy(to[SOLVER_U].bytes, from[SOLVER_U].bytes,
               shapes.of[SOLVER_U].rows * shapes.of[SOLVER_U].columns * to[SOLVER_U].element->size);
    for (int column = 0; to[SOLVER_V].bytes && column < shapes.of[SOLVER_V].columns; column++)
        for (int row = 0; row < shapes.of[SOLVER_V].rows; row++)
            view_put(to[SOLVER_V], row, column, conj(view_get(from[SOLVER_V], column, row)));
    member->info = whole->info;
}

/* For the routines that give V and not its adjoint, and perhaps only the first few columns. */
static bool solve_singular(struct member *member)
{
    struct solver_problem p = *member->problem;
    struct solver_values *v = &p.values;
    int64_t least = v->m < v->n ? v->m : v->n;
    bool is_full = v->jobz && !v->econ && family_of(member) == FAMILY_GESVDJ;
    v->jobu = v->jobvt = is_full ? 'A' : v->jobz ? 'S' : 'N';
    struct member whole = {.problem = &p, .operands[SOLVER_A] = member->operands[SOLVER_A]};
    struct view *made = whole.operands;
    made[SOLVER_U] = new_matrix(p.type, v->m, is_full ? v->m : least);
    made[SOLVER_V] = new_matrix(p.type, is_full ? v->n : least, v->n);
    made[SOLVER_W] = new_matrix(solver_real_type(p.type), least, 1);
    bool has_room = made[SOLVER_U].bytes && made[SOLVER_V].bytes && made[SOLVER_W].bytes &&
                    call_with_room(&whole);
    if (has_room)
        keep_singular(member, &whole);
    for (int i = SOLVER_U; i <= SOLVER_W; i++)
        free(made[i].bytes);
    return has_room;
}

bool lapack_solve(struct member *member)
{
    const struct solver_values *v = &member->problem->values;
    const struct view *operands = member->operands;
    enum solver_family family = family_of(member);
    if (!operands[SOLVER_A].bytes ||
        (SOLVER_TAKES_VALUE(member->problem, ldb) && !operands[SOLVER_B].bytes))
        return true;
    if (family >= FAMILY_SYEV &&
        !(is_finite(member, operands[SOLVER_A]) && is_finite(member, operands[SOLVER_B]))) {
        give_up(member);
        return true;
    }
    if (family == FAMILY_GETRF && !operands[SOLVER_PIVOTS].bytes) {
        member->info =
            eliminate_in_order(operands[SOLVER_A], (int)v->m, (int)v->n, member->context);
        return true;
    }
    if (family == FAMILY_GETRS || family == FAMILY_SYTRS)
        return solve_with_pivots(member);
    if (family == FAMILY_GEEV)
        return solve_general(member);
    return family > FAMILY_GESVD ? solve_singular(member) : call_with_room(member);
}
