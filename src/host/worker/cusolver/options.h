/* Gives one call of the host's cuSOLVER the objects and modes that its problem asks for. */
#pragma once

#include "api/cusolver/routines.h"

/*
 * No other thread is in a routine or a query until options_end, which must follow even a failure.
 * A size may rest on the handle's modes, and a job gets no settings, so these are set each time.
 */
cusolverStatus_t options_begin(cusolverDnHandle_t handle, struct solver_call *call);
void options_end(struct solver_call *call);

/* What a Jacobi method has reported, if the call was one. */
void options_take_outcome(cusolverDnHandle_t handle, const struct solver_call *call,
                          struct solver_outcome *outcome);
