/* cuBLASLt's functions, declared as exports. It comes before any other header that has them. */
#pragma once

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#include "api/cublaslt/known.h"
#include "softgpu/cublas/blas.h"
