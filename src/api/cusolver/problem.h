/*
 * One call of any of cuSOLVER's routines, taken apart. The guest, the worker and the software
 * device all work on this form, and routines.h says how each of NVIDIA's signatures maps to it.
 */
#pragma once

#include <cusolverDn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum solver_operand {
    SOLVER_A,
    SOLVER_B, /* right-hand sides, a pencil's second matrix, or what reflectors are applied to */
    SOLVER_U, /* left vectors */
    SOLVER_V, /* right vectors */
    SOLVER_W, /* eigenvalues, singular values, or a diagonal */
    SOLVER_E, /* the elements beside a diagonal */
    SOLVER_TAU,
    SOLVER_TAUP,
    SOLVER_PIVOTS,
    SOLVER_INFO,
    SOLVER_OPERANDS
};

/* A routine's arguments by value, under NVIDIA's names. Those that it does not take are 0. */
struct solver_values {
    int64_t uplo, diag, side, trans, itype, jobz, jobvl, jobvr, range, jobu, jobvt, econ;
    int64_t m, n, k, nrhs, il, iu, batch, lda, ldb, ldu, ldv;
    int64_t stride_a, stride_w, stride_u, stride_v;
    int64_t type_a, type_b, type_u, type_v, type_w, type_tau, compute_type;
};

/* What a syevjInfo_t or a gesvdjInfo_t asks for. */
struct solver_jacobi {
    double tolerance;
    int32_t most_sweeps;
    int32_t sorts; /* negative until it is set */
};

enum {
    SOLVER_TUNABLE_FUNCTIONS = CUSOLVERDN_POTRF + 1
};

/* All that a workspace's size or a refusal rests on. It has no pointers and no padding. */
struct solver_problem {
    uint32_t routine;
    int32_t type; /* of the matrix */
    struct solver_values values;
    double vl, vu;
    struct solver_jacobi jacobi;
    int32_t algorithms[SOLVER_TUNABLE_FUNCTIONS]; /* from a cusolverDnParams_t */
    int32_t determinism, math, emulation;         /* the handle's modes */
    int32_t unused;
};

/* In bytes, or on the device in elements if the routine's name has the type. */
struct solver_sizes {
    uint64_t device, host;
};

/* What a routine tells the host. */
struct solver_outcome {
    double residual;
    int64_t sweeps, found;
};

/* With its pointers, which stay in one process. */
struct solver_call {
    struct solver_problem problem;
    void *operands[SOLVER_OPERANDS];
    void *work, *host_work;
    size_t work_size, host_size; /* as in solver_sizes */
    int *needed_elements;
    size_t *needed_bytes, *needed_host_bytes;
    syevjInfo_t syevj;
    gesvdjInfo_t gesvdj;
    cusolverDnParams_t params;
    void *lowest, *highest; /* vl and vu, in the type of the eigenvalues */
    int *found;
    int64_t *found64;
    double *errors; /* one for each member of the batch */
};

cusolverStatus_t solver_measure(cusolverDnHandle_t handle, const struct solver_problem *problem,
                                struct solver_sizes *sizes);

/* Unless the host has accepted the same before, it waits for the host's status. */
cusolverStatus_t solver_run(cusolverDnHandle_t handle, const struct solver_problem *problem,
                            void *a, void *b, void *u, void *v, void *w, void *e, void *tau,
                            void *taup, void *pivots, void *info, void *work, size_t work_size,
                            struct solver_outcome *outcome, double *errors, int error_count,
                            int was_accepted);

/* For the fuzzer. Its routine is the first. */
#define SOLVER_EXAMPLE \
    (&(struct solver_problem){.values = {.n = 2, .lda = 2}, .determinism = 1, .math = 1})
