/* The objects that tune cuSOLVER's routines. They live here, and travel with each call. */
#pragma once

#include "api/cusolver/routines.h"

/* Copies into the problem what the call's objects and the handle's modes ask for. */
cusolverStatus_t options_gather(cusolverDnHandle_t handle, struct solver_call *call);

/* Keeps what a Jacobi method has reported, for the program to ask. A batch reports nothing. */
void options_note_outcome(const struct solver_call *call, const struct solver_outcome *outcome);
