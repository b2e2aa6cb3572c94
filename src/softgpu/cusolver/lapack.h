/* Solves one member of a batch with LAPACK, in any of the four types. Needs no lock. */
#pragma once

#include "softgpu/cublas/operand.h"
#include "softgpu/cusolver/api.h"

struct member {
    const struct solver_problem *problem;
    struct context *context;
    struct view operands[SOLVER_OPERANDS]; /* private copies with no gaps, and pivots in 32 bits */
    int info;
    double error; /* the norm of what a partial decomposition leaves out */
};

/* OpenBLAS's function for the problem, or NULL. */
void *lapack_find(const struct solver_problem *problem);

/* False when out of memory. Pivots that are out of range fault the context. */
bool lapack_solve(struct member *member);
