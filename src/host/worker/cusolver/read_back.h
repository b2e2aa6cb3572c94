/*
 * A routine that waits reads integers back from its workspace, its info and its pivots, and trusts
 * them as offsets and counts. So those lie in private memory, where the guest cannot change them.
 */
#pragma once

#include <cuda.h>

#include "api/cusolver/routines.h"

typedef cusolverStatus_t solver_runner(cusolverDnHandle_t handle, struct solver_call *call,
                                       CUstream stream);

/* The call's operands are confined, and its workspace needs this size, in its own unit. */
cusolverStatus_t read_back_run(solver_runner *run, cusolverDnHandle_t handle,
                               struct solver_call *call, CUstream stream, uint64_t work_size);
