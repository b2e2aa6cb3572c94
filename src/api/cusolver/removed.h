/*
 * What CUDA 12 deprecated and CUDA 13 removed. A program that links one of these still starts, and
 * is refused by name, for which the parameters do not matter.
 */
#pragma once

#include <cusolverDn.h>

#define SOLVER_REMOVED(name)                 \
    cusolverStatus_t cusolverDn##name(void); \
    cusolverStatus_t cusolverDn##name##_bufferSize(void);
SOLVER_REMOVED(Potrf)
SOLVER_REMOVED(Getrf)
SOLVER_REMOVED(Geqrf)
SOLVER_REMOVED(Syevd)
SOLVER_REMOVED(Syevdx)
SOLVER_REMOVED(Gesvd)
cusolverStatus_t cusolverDnPotrs(void);
cusolverStatus_t cusolverDnGetrs(void);
