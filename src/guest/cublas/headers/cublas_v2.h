/* NVIDIA's header, with the functions that we implement and that it declares for C++ only. */
#pragma once

#include_next <cublas_v2.h>

#include "base/blas_half.h"
