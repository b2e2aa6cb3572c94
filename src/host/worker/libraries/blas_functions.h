/* The functions of cuBLAS that the worker loads. */
#pragma once

#include <cublas_v2.h>

#include "base/blas_half.h"
#include "protocol/blas_routines.h"

/* clang-format off */
#define BLAS_FUNCTIONS(X) \
    X(cublasCreate_v2) X(cublasDestroy_v2) X(cublasSetStream_v2) X(cublasSetMathMode) \
    X(cublasSetPointerMode_v2) X(cublasSetAtomicsMode) X(cublasSetSmCountTarget) \
    X(cublasSetWorkspace_v2) X(cublasGetProperty) \
    X(cublasGemmEx) X(cublasGemmStridedBatchedEx) X(cublasGemmBatchedEx) \
    X(cublasSgemmEx) X(cublasCgemmEx) \
    BLAS_ROUTINES(BLAS_ROUTINE_NAME, X)
/* clang-format on */

#define BLAS_ROUTINE_NAME(X, number, name, ...) X(name)
