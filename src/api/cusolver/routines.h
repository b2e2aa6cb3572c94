/*
 * Every routine that is carried, in the words of parameters.h. The compiler checks each against
 * NVIDIA's header. A row has the routine's forms, its name for real and for complex numbers, and
 * its family. Then come its parameters after the handle, and those of its size query if it has one.
 */
#pragma once

#include "api/cusolver/parameters.h"
#include "api/cusolver/problem.h"

/* clang-format off */
#define SOLVER_XWORK WORK, XLWORK, HOST_WORK, HOST_LWORK
#define SOLVER_XNEEDED DEVICE_BYTES, HOST_BYTES

#define SOLVER_ROUTINES(SIZED, UNSIZED) \
    SIZED(TYPED, potrf, potrf, POTRF, \
          (UPLO, N, A, LDA, WORK, LWORK, INFO), (UPLO, N, A, LDA, NEEDED)) \
    SIZED(GENERIC, Xpotrf, , POTRF, \
          (PARAMS, UPLO, XN, TYPE_A, A, XLDA, COMPUTE, SOLVER_XWORK, INFO), \
          (PARAMS, UPLO, XN, TYPE_A, A_IN, XLDA, COMPUTE, SOLVER_XNEEDED)) \
    UNSIZED(TYPED, potrfBatched, potrfBatched, POTRF, (UPLO, N, A_LIST, LDA, INFO, BATCH)) \
    UNSIZED(TYPED, potrs, potrs, POTRS, (UPLO, N, NRHS, A_IN, LDA, B, LDB, INFO)) \
    UNSIZED(GENERIC, Xpotrs, , POTRS, \
            (PARAMS, UPLO, XN, XNRHS, TYPE_A, A_IN, XLDA, TYPE_B, B, XLDB, INFO)) \
    UNSIZED(TYPED, potrsBatched, potrsBatched, POTRS, \
            (UPLO, N, NRHS, A_LIST, LDA, B_LIST, LDB, INFO, BATCH)) \
    SIZED(TYPED, potri, potri, POTRI, \
          (UPLO, N, A, LDA, WORK, LWORK, INFO), (UPLO, N, A, LDA, NEEDED)) \
    SIZED(GENERIC, Xtrtri, , TRTRI, \
          (UPLO, DIAG, XN, TYPE_A, A, XLDA, SOLVER_XWORK, INFO), \
          (UPLO, DIAG, XN, TYPE_A, A, XLDA, SOLVER_XNEEDED)) \
    \
    SIZED(TYPED, getrf, getrf, GETRF, (M, N, A, LDA, WORK, PIVOTS, INFO), (M, N, A, LDA, NEEDED)) \
    SIZED(GENERIC, Xgetrf, , GETRF, \
          (PARAMS, XM, XN, TYPE_A, A, XLDA, XPIVOTS, COMPUTE, SOLVER_XWORK, INFO), \
          (PARAMS, XM, XN, TYPE_A, A_IN, XLDA, COMPUTE, SOLVER_XNEEDED)) \
    UNSIZED(TYPED, getrs, getrs, GETRS, (TRANS, N, NRHS, A_IN, LDA, PIVOTS_IN, B, LDB, INFO)) \
    UNSIZED(GENERIC, Xgetrs, , GETRS, \
            (PARAMS, TRANS, XN, XNRHS, TYPE_A, A_IN, XLDA, XPIVOTS_IN, TYPE_B, B, XLDB, INFO)) \
    SIZED(TYPED, sytrf, sytrf, SYTRF, \
          (UPLO, N, A, LDA, PIVOTS, WORK, LWORK, INFO), (N, A, LDA, NEEDED)) \
    SIZED(GENERIC, Xsytrs, , SYTRS, \
          (UPLO, XN, XNRHS, TYPE_A, A_IN, XLDA, XPIVOTS_IN, TYPE_B, B, XLDB, SOLVER_XWORK, INFO), \
          (UPLO, XN, XNRHS, TYPE_A, A_IN, XLDA, XPIVOTS_IN, TYPE_B, B, XLDB, SOLVER_XNEEDED)) \
    \
    SIZED(TYPED, geqrf, geqrf, GEQRF, \
          (M, N, A, LDA, TAU, WORK, LWORK, INFO), (M, N, A, LDA, NEEDED)) \
    SIZED(GENERIC, Xgeqrf, , GEQRF, \
          (PARAMS, XM, XN, TYPE_A, A, XLDA, TYPE_TAU, TAU, COMPUTE, SOLVER_XWORK, INFO), \
          (PARAMS, XM, XN, TYPE_A, A_IN, XLDA, TYPE_TAU, TAU_IN, COMPUTE, SOLVER_XNEEDED)) \
    SIZED(TYPED, orgqr, ungqr, ORGQR, \
          (M, N, K, A, LDA, TAU_IN, WORK, LWORK, INFO), (M, N, K, A_IN, LDA, TAU_IN, NEEDED)) \
    SIZED(TYPED, ormqr, unmqr, ORMQR, \
          (SIDE, TRANS, M, N, K, A_IN, LDA, TAU_IN, B, LDB, WORK, LWORK, INFO), \
          (SIDE, TRANS, M, N, K, A_IN, LDA, TAU_IN, B_IN, LDB, NEEDED)) \
    SIZED(TYPED, gebrd, gebrd, GEBRD, \
          (M, N, A, LDA, W, E, TAU, TAUP, WORK, LWORK, INFO), (M, N, NEEDED)) \
    SIZED(TYPED, sytrd, hetrd, SYTRD, \
          (UPLO, N, A, LDA, W, E, TAU, WORK, LWORK, INFO), \
          (UPLO, N, A_IN, LDA, W_IN, E_IN, TAU_IN, NEEDED)) \
    SIZED(TYPED, orgtr, ungtr, ORGTR, \
          (UPLO, N, A, LDA, TAU_IN, WORK, LWORK, INFO), (UPLO, N, A_IN, LDA, TAU_IN, NEEDED)) \
    \
    SIZED(TYPED, syevd, heevd, SYEV, \
          (JOBZ, UPLO, N, A, LDA, W, WORK, LWORK, INFO), (JOBZ, UPLO, N, A_IN, LDA, W_IN, NEEDED)) \
    SIZED(GENERIC, Xsyevd, , SYEV, \
          (PARAMS, JOBZ, UPLO, XN, TYPE_A, A, XLDA, TYPE_W, XW, COMPUTE, SOLVER_XWORK, INFO), \
          (PARAMS, JOBZ, UPLO, XN, TYPE_A, A_IN, XLDA, TYPE_W, XW_IN, COMPUTE, SOLVER_XNEEDED)) \
    SIZED(GENERIC, XsyevBatched, , SYEV, \
          (PARAMS, JOBZ, UPLO, XN, TYPE_A, A, XLDA, TYPE_W, XW, COMPUTE, SOLVER_XWORK, INFO, \
           XBATCH), \
          (PARAMS, JOBZ, UPLO, XN, TYPE_A, A_IN, XLDA, TYPE_W, XW_IN, COMPUTE, SOLVER_XNEEDED, \
           XBATCH)) \
    SIZED(TYPED, syevj, heevj, SYEV, \
          (JOBZ, UPLO, N, A, LDA, W, WORK, LWORK, INFO, SYEVJ), \
          (JOBZ, UPLO, N, A_IN, LDA, W_IN, NEEDED, SYEVJ)) \
    SIZED(TYPED, syevjBatched, heevjBatched, SYEV, \
          (JOBZ, UPLO, N, A, LDA, W, WORK, LWORK, INFO, SYEVJ, BATCH), \
          (JOBZ, UPLO, N, A_IN, LDA, W_IN, NEEDED, SYEVJ, BATCH)) \
    SIZED(TYPED, syevdx, heevdx, SYEV, \
          (JOBZ, RANGE, UPLO, N, A, LDA, VL, VU, IL, IU, FOUND, W, WORK, LWORK, INFO), \
          (JOBZ, RANGE, UPLO, N, A_IN, LDA, VL, VU, IL, IU, FOUND, W_IN, NEEDED)) \
    SIZED(GENERIC, Xsyevdx, , SYEV, \
          (PARAMS, JOBZ, RANGE, UPLO, XN, TYPE_A, A, XLDA, XVL, XVU, XIL, XIU, XFOUND, TYPE_W, XW, \
           COMPUTE, SOLVER_XWORK, INFO), \
          (PARAMS, JOBZ, RANGE, UPLO, XN, TYPE_A, A_IN, XLDA, XVL, XVU, XIL, XIU, XFOUND, TYPE_W, \
           XW_IN, COMPUTE, SOLVER_XNEEDED)) \
    SIZED(TYPED, sygvd, hegvd, SYGV, \
          (ITYPE, JOBZ, UPLO, N, A, LDA, B, LDB, W, WORK, LWORK, INFO), \
          (ITYPE, JOBZ, UPLO, N, A_IN, LDA, B_IN, LDB, W_IN, NEEDED)) \
    SIZED(TYPED, sygvj, hegvj, SYGV, \
          (ITYPE, JOBZ, UPLO, N, A, LDA, B, LDB, W, WORK, LWORK, INFO, SYEVJ), \
          (ITYPE, JOBZ, UPLO, N, A_IN, LDA, B_IN, LDB, W_IN, NEEDED, SYEVJ)) \
    SIZED(TYPED, sygvdx, hegvdx, SYGV, \
          (ITYPE, JOBZ, RANGE, UPLO, N, A, LDA, B, LDB, VL, VU, IL, IU, FOUND, W, WORK, LWORK, \
           INFO), \
          (ITYPE, JOBZ, RANGE, UPLO, N, A_IN, LDA, B_IN, LDB, VL, VU, IL, IU, FOUND, W_IN, \
           NEEDED)) \
    SIZED(GENERIC, Xgeev, , GEEV, \
          (PARAMS, JOBVL, JOBVR, XN, TYPE_A, A, XLDA, TYPE_W, XW, TYPE_U, U, XLDU, TYPE_V, V, \
           XLDV, COMPUTE, SOLVER_XWORK, INFO), \
          (PARAMS, JOBVL, JOBVR, XN, TYPE_A, A_IN, XLDA, TYPE_W, XW_IN, TYPE_U, U_IN, XLDU, \
           TYPE_V, V_IN, XLDV, COMPUTE, SOLVER_XNEEDED)) \
    \
    SIZED(TYPED, gesvd, gesvd, GESVD, \
          (JOBU, JOBVT, M, N, A, LDA, W, U, LDU, V, LDV, WORK, LWORK, E, INFO), (M, N, NEEDED)) \
    SIZED(GENERIC, Xgesvd, , GESVD, \
          (PARAMS, JOBU, JOBVT, XM, XN, TYPE_A, A, XLDA, TYPE_W, XW, TYPE_U, U, XLDU, TYPE_V, V, \
           XLDV, COMPUTE, SOLVER_XWORK, INFO), \
          (PARAMS, JOBU, JOBVT, XM, XN, TYPE_A, A_IN, XLDA, TYPE_W, XW_IN, TYPE_U, U_IN, XLDU, \
           TYPE_V, V_IN, XLDV, COMPUTE, SOLVER_XNEEDED)) \
    SIZED(TYPED, gesvdj, gesvdj, GESVDJ, \
          (JOBZ, ECON, M, N, A, LDA, W, U, LDU, V, LDV, WORK, LWORK, INFO, GESVDJ), \
          (JOBZ, ECON, M, N, A_IN, LDA, W_IN, U_IN, LDU, V_IN, LDV, NEEDED, GESVDJ)) \
    SIZED(TYPED, gesvdjBatched, gesvdjBatched, GESVDJ, \
          (JOBZ, M, N, A, LDA, W, U, LDU, V, LDV, WORK, LWORK, INFO, GESVDJ, BATCH), \
          (JOBZ, M, N, A_IN, LDA, W_IN, U_IN, LDU, V_IN, LDV, NEEDED, GESVDJ, BATCH)) \
    SIZED(GENERIC, Xgesvdp, , GESVDJ, \
          (PARAMS, JOBZ, ECON, XM, XN, TYPE_A, A, XLDA, TYPE_W, XW, TYPE_U, U, XLDU, TYPE_V, V, \
           XLDV, COMPUTE, SOLVER_XWORK, INFO, ERRORS), \
          (PARAMS, JOBZ, ECON, XM, XN, TYPE_A, A_IN, XLDA, TYPE_W, XW_IN, TYPE_U, U_IN, XLDU, \
           TYPE_V, V_IN, XLDV, COMPUTE, SOLVER_XNEEDED)) \
    SIZED(TYPED, gesvdaStridedBatched, gesvdaStridedBatched, GESVDA, \
          (JOBZ, K, M, N, A_IN, LDA, STRIDE_A, W, STRIDE_W, U, LDU, STRIDE_U, V, LDV, STRIDE_V, \
           WORK, LWORK, INFO, ERRORS, BATCH), \
          (JOBZ, K, M, N, A_IN, LDA, STRIDE_A, W_IN, STRIDE_W, U_IN, LDU, STRIDE_U, V_IN, LDV, \
           STRIDE_V, NEEDED, BATCH))

#define SOLVER_ID(forms, id, ...) SOLVER_##id,
enum {
    SOLVER_ROUTINES(SOLVER_ID, SOLVER_ID)
    SOLVER_ROUTINE_COUNT
};

/* A family's routines have the same operands and results. The order groups like families. */
enum solver_family {
    FAMILY_POTRF, FAMILY_POTRS, FAMILY_POTRI, FAMILY_TRTRI, FAMILY_GETRF, FAMILY_GETRS,
    FAMILY_SYTRF, FAMILY_SYTRS, FAMILY_GEQRF, FAMILY_ORGQR, FAMILY_ORMQR, FAMILY_GEBRD,
    FAMILY_SYTRD, FAMILY_ORGTR, FAMILY_SYEV, FAMILY_SYGV, FAMILY_GEEV, FAMILY_GESVD, FAMILY_GESVDJ,
    FAMILY_GESVDA,
};

/* A bit for each word of a solver_call that is a parameter. */
#define SOLVER_BIT(member) ((unsigned __int128)1 << offsetof(struct solver_call, member) / 8)
#define SOLVER_OR_BIT(part, type, name) | SOLVER_BIT(SOLVER_##part(name))
#define SOLVER_ROW(forms, id, complex_stem, family, words, ...) \
    {0 SOLVER_EACH(SOLVER_OR_BIT, float, words), FAMILY_##family, #id},
/* clang-format on */

struct solver_routine {
    unsigned __int128 parameters;
    enum solver_family family;
    char name[24];
};

/* The problem's routine must be below SOLVER_ROUTINE_COUNT. */
static inline const struct solver_routine *solver_routine_of(const struct solver_problem *problem)
{
    static const struct solver_routine routines[] = {SOLVER_ROUTINES(SOLVER_ROW, SOLVER_ROW)};
    return &routines[problem->routine];
}

/* Whether its routine has the parameter that this member of a solver_call holds. */
#define SOLVER_TAKES(p, member) ((solver_routine_of(p)->parameters & SOLVER_BIT(member)) != 0)
#define SOLVER_TAKES_VALUE(p, name) SOLVER_TAKES(p, problem.values.name)

/* Whether NVIDIA's library reads the device's results inside the call, and so waits for them. */
static inline bool solver_waits(const struct solver_problem *p)
{
    enum solver_family family = solver_routine_of(p)->family;
    /* Smaller matrices stay on the device. Jacobi's real limit is higher, but varies with the type.
     */
    if (family == FAMILY_SYEV && SOLVER_TAKES_VALUE(p, batch))
        return p->values.n > (SOLVER_TAKES(p, syevj) ? 32 : 512);
    return family == FAMILY_SYTRF || family == FAMILY_SYTRS ||
           (family >= FAMILY_ORGTR && p->routine != SOLVER_gesvdjBatched);
}
