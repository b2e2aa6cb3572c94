/*
 * The cuBLAS routines that travel as a blas_routine message. A row gives the number on the wire,
 * which is never reused, the function, its family, and the types of its elements and of its scalars
 * or result. A family is one list of parameters, which guest/cublas/routines.c and
 * host/worker/libraries/blas_routines.c each spell out once.
 */
#pragma once

/* X gets _ as its first argument. */
/* clang-format off */
#define BLAS_ROUTINES(X, _) \
    X(_, 1, cublasSscal_v2, SCAL, float, float) \
    X(_, 2, cublasDscal_v2, SCAL, double, double) \
    X(_, 3, cublasCscal_v2, SCAL, cuComplex, cuComplex) \
    X(_, 4, cublasZscal_v2, SCAL, cuDoubleComplex, cuDoubleComplex) \
    X(_, 5, cublasCsscal_v2, SCAL, cuComplex, float) \
    X(_, 6, cublasZdscal_v2, SCAL, cuDoubleComplex, double) \
    X(_, 7, cublasSaxpy_v2, AXPY, float, float) \
    X(_, 8, cublasDaxpy_v2, AXPY, double, double) \
    X(_, 9, cublasCaxpy_v2, AXPY, cuComplex, cuComplex) \
    X(_, 10, cublasZaxpy_v2, AXPY, cuDoubleComplex, cuDoubleComplex) \
    X(_, 11, cublasScopy_v2, COPY, float, float) \
    X(_, 12, cublasDcopy_v2, COPY, double, double) \
    X(_, 13, cublasCcopy_v2, COPY, cuComplex, cuComplex) \
    X(_, 14, cublasZcopy_v2, COPY, cuDoubleComplex, cuDoubleComplex) \
    X(_, 15, cublasSswap_v2, SWAP, float, float) \
    X(_, 16, cublasDswap_v2, SWAP, double, double) \
    X(_, 17, cublasCswap_v2, SWAP, cuComplex, cuComplex) \
    X(_, 18, cublasZswap_v2, SWAP, cuDoubleComplex, cuDoubleComplex) \
    X(_, 19, cublasSrot_v2, ROT, float, float) \
    X(_, 20, cublasDrot_v2, ROT, double, double) \
    X(_, 21, cublasCsrot_v2, ROT, cuComplex, float) \
    X(_, 22, cublasZdrot_v2, ROT, cuDoubleComplex, double) \
    X(_, 23, cublasSdot_v2, DOT, float, float) \
    X(_, 24, cublasDdot_v2, DOT, double, double) \
    X(_, 25, cublasCdotu_v2, DOT, cuComplex, cuComplex) \
    X(_, 26, cublasZdotu_v2, DOT, cuDoubleComplex, cuDoubleComplex) \
    X(_, 27, cublasCdotc_v2, DOT, cuComplex, cuComplex) \
    X(_, 28, cublasZdotc_v2, DOT, cuDoubleComplex, cuDoubleComplex) \
    X(_, 29, cublasSnrm2_v2, REDUCE, float, float) \
    X(_, 30, cublasDnrm2_v2, REDUCE, double, double) \
    X(_, 31, cublasScnrm2_v2, REDUCE, cuComplex, float) \
    X(_, 32, cublasDznrm2_v2, REDUCE, cuDoubleComplex, double) \
    X(_, 33, cublasSasum_v2, REDUCE, float, float) \
    X(_, 34, cublasDasum_v2, REDUCE, double, double) \
    X(_, 35, cublasScasum_v2, REDUCE, cuComplex, float) \
    X(_, 36, cublasDzasum_v2, REDUCE, cuDoubleComplex, double) \
    X(_, 37, cublasIsamax_v2, REDUCE, float, int) \
    X(_, 38, cublasIdamax_v2, REDUCE, double, int) \
    X(_, 39, cublasIcamax_v2, REDUCE, cuComplex, int) \
    X(_, 40, cublasIzamax_v2, REDUCE, cuDoubleComplex, int) \
    X(_, 41, cublasIsamin_v2, REDUCE, float, int) \
    X(_, 42, cublasIdamin_v2, REDUCE, double, int) \
    X(_, 43, cublasIcamin_v2, REDUCE, cuComplex, int) \
    X(_, 44, cublasIzamin_v2, REDUCE, cuDoubleComplex, int) \
    X(_, 45, cublasSgemv_v2, GEMV, float, float) \
    X(_, 46, cublasDgemv_v2, GEMV, double, double) \
    X(_, 47, cublasCgemv_v2, GEMV, cuComplex, cuComplex) \
    X(_, 48, cublasZgemv_v2, GEMV, cuDoubleComplex, cuDoubleComplex) \
    X(_, 49, cublasSgemvBatched, GEMV_BATCHED, float, float) \
    X(_, 50, cublasDgemvBatched, GEMV_BATCHED, double, double) \
    X(_, 51, cublasCgemvBatched, GEMV_BATCHED, cuComplex, cuComplex) \
    X(_, 52, cublasZgemvBatched, GEMV_BATCHED, cuDoubleComplex, cuDoubleComplex) \
    X(_, 53, cublasSgemvStridedBatched, GEMV_STRIDED, float, float) \
    X(_, 54, cublasDgemvStridedBatched, GEMV_STRIDED, double, double) \
    X(_, 55, cublasCgemvStridedBatched, GEMV_STRIDED, cuComplex, cuComplex) \
    X(_, 56, cublasZgemvStridedBatched, GEMV_STRIDED, cuDoubleComplex, cuDoubleComplex) \
    X(_, 57, cublasSger_v2, GER, float, float) \
    X(_, 58, cublasDger_v2, GER, double, double) \
    X(_, 59, cublasCgeru_v2, GER, cuComplex, cuComplex) \
    X(_, 60, cublasZgeru_v2, GER, cuDoubleComplex, cuDoubleComplex) \
    X(_, 61, cublasCgerc_v2, GER, cuComplex, cuComplex) \
    X(_, 62, cublasZgerc_v2, GER, cuDoubleComplex, cuDoubleComplex) \
    X(_, 63, cublasSsymv_v2, SYMV, float, float) \
    X(_, 64, cublasDsymv_v2, SYMV, double, double) \
    X(_, 65, cublasCsymv_v2, SYMV, cuComplex, cuComplex) \
    X(_, 66, cublasZsymv_v2, SYMV, cuDoubleComplex, cuDoubleComplex) \
    X(_, 67, cublasSsyr_v2, SYR, float, float) \
    X(_, 68, cublasDsyr_v2, SYR, double, double) \
    X(_, 69, cublasCsyr_v2, SYR, cuComplex, cuComplex) \
    X(_, 70, cublasZsyr_v2, SYR, cuDoubleComplex, cuDoubleComplex) \
    X(_, 71, cublasStrmv_v2, TRMV, float, float) \
    X(_, 72, cublasDtrmv_v2, TRMV, double, double) \
    X(_, 73, cublasCtrmv_v2, TRMV, cuComplex, cuComplex) \
    X(_, 74, cublasZtrmv_v2, TRMV, cuDoubleComplex, cuDoubleComplex) \
    X(_, 75, cublasStrsv_v2, TRMV, float, float) \
    X(_, 76, cublasDtrsv_v2, TRMV, double, double) \
    X(_, 77, cublasCtrsv_v2, TRMV, cuComplex, cuComplex) \
    X(_, 78, cublasZtrsv_v2, TRMV, cuDoubleComplex, cuDoubleComplex) \
    X(_, 79, cublasSsymm_v2, SYMM, float, float) \
    X(_, 80, cublasDsymm_v2, SYMM, double, double) \
    X(_, 81, cublasCsymm_v2, SYMM, cuComplex, cuComplex) \
    X(_, 82, cublasZsymm_v2, SYMM, cuDoubleComplex, cuDoubleComplex) \
    X(_, 83, cublasSsyrk_v2, SYRK, float, float) \
    X(_, 84, cublasDsyrk_v2, SYRK, double, double) \
    X(_, 85, cublasCsyrk_v2, SYRK, cuComplex, cuComplex) \
    X(_, 86, cublasZsyrk_v2, SYRK, cuDoubleComplex, cuDoubleComplex) \
    X(_, 87, cublasSsyr2k_v2, SYR2K, float, float) \
    X(_, 88, cublasDsyr2k_v2, SYR2K, double, double) \
    X(_, 89, cublasCsyr2k_v2, SYR2K, cuComplex, cuComplex) \
    X(_, 90, cublasZsyr2k_v2, SYR2K, cuDoubleComplex, cuDoubleComplex) \
    X(_, 91, cublasStrmm_v2, TRMM, float, float) \
    X(_, 92, cublasDtrmm_v2, TRMM, double, double) \
    X(_, 93, cublasCtrmm_v2, TRMM, cuComplex, cuComplex) \
    X(_, 94, cublasZtrmm_v2, TRMM, cuDoubleComplex, cuDoubleComplex) \
    X(_, 95, cublasStrsm_v2, TRSM, float, float) \
    X(_, 96, cublasDtrsm_v2, TRSM, double, double) \
    X(_, 97, cublasCtrsm_v2, TRSM, cuComplex, cuComplex) \
    X(_, 98, cublasZtrsm_v2, TRSM, cuDoubleComplex, cuDoubleComplex) \
    X(_, 99, cublasStrsmBatched, TRSM_BATCHED, float, float) \
    X(_, 100, cublasDtrsmBatched, TRSM_BATCHED, double, double) \
    X(_, 101, cublasCtrsmBatched, TRSM_BATCHED, cuComplex, cuComplex) \
    X(_, 102, cublasZtrsmBatched, TRSM_BATCHED, cuDoubleComplex, cuDoubleComplex) \
    X(_, 103, cublasSgeam, GEAM, float, float) \
    X(_, 104, cublasDgeam, GEAM, double, double) \
    X(_, 105, cublasCgeam, GEAM, cuComplex, cuComplex) \
    X(_, 106, cublasZgeam, GEAM, cuDoubleComplex, cuDoubleComplex) \
    X(_, 107, cublasSdgmm, DGMM, float, float) \
    X(_, 108, cublasDdgmm, DGMM, double, double) \
    X(_, 109, cublasCdgmm, DGMM, cuComplex, cuComplex) \
    X(_, 110, cublasZdgmm, DGMM, cuDoubleComplex, cuDoubleComplex) \
    X(_, 111, cublasHgemm, GEMM, uint16_t, uint16_t) \
    X(_, 112, cublasSgemm_v2, GEMM, float, float) \
    X(_, 113, cublasDgemm_v2, GEMM, double, double) \
    X(_, 114, cublasCgemm_v2, GEMM, cuComplex, cuComplex) \
    X(_, 115, cublasZgemm_v2, GEMM, cuDoubleComplex, cuDoubleComplex) \
    X(_, 116, cublasHgemmBatched, GEMM_BATCHED, uint16_t, uint16_t) \
    X(_, 117, cublasSgemmBatched, GEMM_BATCHED, float, float) \
    X(_, 118, cublasDgemmBatched, GEMM_BATCHED, double, double) \
    X(_, 119, cublasCgemmBatched, GEMM_BATCHED, cuComplex, cuComplex) \
    X(_, 120, cublasZgemmBatched, GEMM_BATCHED, cuDoubleComplex, cuDoubleComplex) \
    X(_, 121, cublasHgemmStridedBatched, GEMM_STRIDED, uint16_t, uint16_t) \
    X(_, 122, cublasSgemmStridedBatched, GEMM_STRIDED, float, float) \
    X(_, 123, cublasDgemmStridedBatched, GEMM_STRIDED, double, double) \
    X(_, 124, cublasCgemmStridedBatched, GEMM_STRIDED, cuComplex, cuComplex) \
    X(_, 125, cublasZgemmStridedBatched, GEMM_STRIDED, cuDoubleComplex, cuDoubleComplex)
/* clang-format on */
