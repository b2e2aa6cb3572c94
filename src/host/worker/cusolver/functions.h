/* Calls the host's function for a problem's routine and type. The problem must be well formed. */
#pragma once

#include "api/cusolver/routines.h"

/* Leaves the sizes at 0 for a routine that has no workspace. */
cusolverStatus_t functions_measure(cusolverDnHandle_t handle, const struct solver_call *given,
                                   struct solver_sizes *sizes);

cusolverStatus_t functions_run(cusolverDnHandle_t handle, const struct solver_call *call);
