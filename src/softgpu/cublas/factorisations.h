/* The one factorisation that LAPACK lacks. */
#pragma once

#include "softgpu/cublas/operand.h"

/* LU with no exchange of rows. Gives the first pivot that is 0, counted from 1, or else 0. */
int eliminate_in_order(struct view a, int m, int n, const struct context *context);
