/* cuBLAS. Each routine gets a row, by its family. */
#include "api/cublas/halves.h"
#include "blas_families.h"
#include "buffers.h"
#include "streams.h"

/* A row for a call that the driver may refuse. */
#define ABSORBED(weight, function, ...)                        \
    ROW(__COUNTER__, weight, function, bool made_call = false; \
        MAKE((made_call = true, function), __VA_ARGS__); if (made_call) absorb_driver_error())

static void show_stream(void *room)
{
    uintptr_t value = *(uintptr_t *)room;
    say("%s", value > (uintptr_t)CU_STREAM_PER_THREAD ? "made" : value ? "named default" : "0");
}

ABSORBED(OFTEN, cublasCreate_v2, new_blas());
ABSORBED(RARE, cublasDestroy_v2, ending(BLAS));
CALL(OFTEN, cublasSetStream_v2, idle_blas(), blas_stream());
CALL(RARE, cublasGetStream_v2, idle_blas(), output_for(show_stream, sizeof(void *)));
CALL(USUAL, cublasSetPointerMode_v2, idle_blas(), pointer_mode());
CALL(RARE, cublasGetPointerMode_v2, idle_blas(), OUT(cublasPointerMode_t));
/* Fixed-point emulation is left out: what it refuses depends on the GPU. */
CALL(USUAL, cublasSetMathMode, idle_blas(), value(GOOD(0, 1, 2, 3, 4, 6, 16, 18), BAD(32, -1)));
CALL(RARE, cublasGetMathMode, idle_blas(), OUT(cublasMath_t));
CALL(USUAL, cublasSetAtomicsMode, idle_blas(), between(0, 1, BAD(2, -1)));
CALL(RARE, cublasGetAtomicsMode, idle_blas(), OUT(cublasAtomicsMode_t));
CALL(USUAL, cublasSetSmCountTarget, idle_blas(), between(0, 1, BAD(-1, 100000)));
CALL(RARE, cublasGetSmCountTarget, idle_blas(), OUT(int));
CALL(USUAL, cublasSetWorkspace_v2, idle_blas(), workspace(), workspace_size());
CALL(RARE, cublasSetEmulationStrategy, idle_blas(), between(0, 2, BAD(3, -1)));
CALL(RARE, cublasGetEmulationStrategy, idle_blas(), OUT(cublasEmulationStrategy_t));
CALL(RARE, cublasSetEmulationSpecialValuesSupport, idle_blas(),
     value(GOOD(0, 3, 0xffff), BAD(0x10000, -1)));
CALL(RARE, cublasGetEmulationSpecialValuesSupport, idle_blas(),
     OUT(cudaEmulationSpecialValuesSupport));
CALL(RARE, cublasSetFixedPointEmulationMantissaControl, idle_blas(), between(0, 1, BAD(2, -1)));
CALL(RARE, cublasGetFixedPointEmulationMantissaControl, idle_blas(),
     OUT(cudaEmulationMantissaControl));
CALL(RARE, cublasSetFixedPointEmulationMaxMantissaBitCount, idle_blas(),
     value(GOOD(0, 55), BAD(-1)));
CALL(RARE, cublasGetFixedPointEmulationMaxMantissaBitCount, idle_blas(), OUT(int));
CALL(RARE, cublasSetFixedPointEmulationMantissaBitOffset, idle_blas(), between(-4, 4, NEVER_BAD));
CALL(RARE, cublasGetFixedPointEmulationMantissaBitOffset, idle_blas(), OUT(int));
CALL(RARE, cublasSetFixedPointEmulationMantissaBitCountPointer, idle_blas(), integers(true));
CALL(RARE, cublasGetFixedPointEmulationMantissaBitCountPointer, idle_blas(), OUT_HIDDEN(int *));
CALL(RARE, cublasLoggerConfigure, said(0), said(0), said(0), (say("NULL"), NULL));
CALL(RARE, cublasSetLoggerCallback, (say("NULL"), NULL));
CALL(RARE, cublasGetLoggerCallback, OUT(cublasLogCallback));
CALL(RARE, cublasGetVersion_v2, idle_blas(), OUT(int));
CALL(RARE, cublasGetProperty, between(MAJOR_VERSION, PATCH_LEVEL, BAD(3, -1)), OUT(int));

/* There are so many routines that each would crowd the other calls out. */
static cublasHandle_t handle_for(const char *family)
{
    if (!one_in(3))
        drop_step();
    cublasHandle_t handle = blas();
    /* A batched gemv crashes on NULL, and getrs uses it before it looks. */
    if (!handle && (!strncmp(family, "GEMV_", strlen("GEMV_")) || !strcmp(family, "GETRS")))
        undefined();
    return handle;
}

/* Each of the sizes is at most 4, so a side takes at most 64 bytes. */
static void *side(void *(*draw)(enum kind), enum kind kinds)
{
    void *place = draw(kinds);
    /* A copy in another direction than the call's name says is undefined. */
    if (room() < 64 || !context_is_usable() || (place && !(picked(MEMORY)->kind & kinds)))
        drop_step();
    return place;
}

#define COUNT between(1, 2, BAD(0, -1))
#define LENGTH between(1, 2, BAD(0))
#define ELEMENT_SIZE value(GOOD(1, 4), BAD(0, -1))
#define STEP between(2, 4, BAD(1, 0, -1))
#define UP side(source, PINNED | PAGEABLE), STEP, side(target, DEVICE), STEP
#define DOWN side(source, DEVICE), STEP, side(target, PINNED | PAGEABLE), STEP

#define BOTH_WIDTHS(row, function, ...) \
    row(function, __VA_ARGS__);         \
    row(function##_64, __VA_ARGS__)
#define COPY_ROW(function, ...) ABSORBED(RARE, function, __VA_ARGS__)

BOTH_WIDTHS(COPY_ROW, cublasSetVector, LENGTH, ELEMENT_SIZE, UP);
BOTH_WIDTHS(COPY_ROW, cublasGetVector, LENGTH, ELEMENT_SIZE, DOWN);
BOTH_WIDTHS(COPY_ROW, cublasSetMatrix, COUNT, COUNT, ELEMENT_SIZE, UP);
BOTH_WIDTHS(COPY_ROW, cublasGetMatrix, COUNT, COUNT, ELEMENT_SIZE, DOWN);
BOTH_WIDTHS(COPY_ROW, cublasSetVectorAsync, LENGTH, ELEMENT_SIZE, UP, stream());
BOTH_WIDTHS(COPY_ROW, cublasGetVectorAsync, LENGTH, ELEMENT_SIZE, DOWN, stream());
BOTH_WIDTHS(COPY_ROW, cublasSetMatrixAsync, COUNT, COUNT, ELEMENT_SIZE, UP, stream());
BOTH_WIDTHS(COPY_ROW, cublasGetMatrixAsync, COUNT, COUNT, ELEMENT_SIZE, DOWN, stream());

/* clang-format off */
#define ROUTINE(function, family) ABSORBED(RARE, function, handle_for(#family), FOR_##family);
#define WIDTHS(name, family) ROUTINE(cublas##name, family) ROUTINE(cublas##name##_64, family)
#define REALS(name, family) WIDTHS(S##name, family) WIDTHS(D##name, family)
#define COMPLEXES(name, family) WIDTHS(C##name, family) WIDTHS(Z##name, family)
#define ALL(name, family) REALS(name, family) COMPLEXES(name, family)
#define ALL_NARROW(name, family) ROUTINE(cublasS##name, family) ROUTINE(cublasD##name, family) \
    ROUTINE(cublasC##name, family) ROUTINE(cublasZ##name, family)
#define NORMS(name) REALS(name, REDUCE) WIDTHS(Sc##name, REDUCE) WIDTHS(Dz##name, REDUCE)
#define SEARCHES(name) \
    WIDTHS(Is##name, REDUCE) WIDTHS(Id##name, REDUCE) WIDTHS(Ic##name, REDUCE) WIDTHS(Iz##name, REDUCE)
#define GEMVS(letters) \
    WIDTHS(letters##gemvBatched, GEMV_BATCHED) WIDTHS(letters##gemvStridedBatched, GEMV_STRIDED)

ALL(scal_v2, SCAL) WIDTHS(Csscal_v2, SCAL) WIDTHS(Zdscal_v2, SCAL) WIDTHS(ScalEx, SCAL_EX)
ALL(axpy_v2, AXPY) WIDTHS(AxpyEx, AXPY_EX)
ALL(copy_v2, COPY) WIDTHS(CopyEx, COPY_EX)
ALL(swap_v2, COPY) WIDTHS(SwapEx, COPY_EX)
ALL(rot_v2, ROT) WIDTHS(Csrot_v2, ROT) WIDTHS(Zdrot_v2, ROT) WIDTHS(RotEx, ROT_EX)
REALS(rotm_v2, ROTM) WIDTHS(RotmEx, ROTM_EX)
ALL_NARROW(rotg_v2, ROTG) ROUTINE(cublasRotgEx, ROTG_EX)
ROUTINE(cublasSrotmg_v2, ROTMG) ROUTINE(cublasDrotmg_v2, ROTMG) ROUTINE(cublasRotmgEx, ROTMG_EX)
REALS(dot_v2, DOT) COMPLEXES(dotu_v2, DOT) COMPLEXES(dotc_v2, DOT)
WIDTHS(DotEx, DOT_EX) WIDTHS(DotcEx, DOT_EX)
NORMS(nrm2_v2) WIDTHS(Nrm2Ex, NRM2_EX)
NORMS(asum_v2) WIDTHS(AsumEx, ASUM_EX)
SEARCHES(amax_v2) WIDTHS(IamaxEx, SEARCH_EX)
SEARCHES(amin_v2) WIDTHS(IaminEx, SEARCH_EX)

ALL(gemv_v2, GEMV)
GEMVS(S) GEMVS(D) GEMVS(C) GEMVS(Z) GEMVS(HSH) GEMVS(HSS) GEMVS(TST) GEMVS(TSS)
ALL(gbmv_v2, GBMV)
ALL(symv_v2, SYMV) COMPLEXES(hemv_v2, SYMV)
REALS(sbmv_v2, SBMV) COMPLEXES(hbmv_v2, SBMV)
REALS(spmv_v2, SPMV) COMPLEXES(hpmv_v2, SPMV)
REALS(ger_v2, GER) COMPLEXES(geru_v2, GER) COMPLEXES(gerc_v2, GER)
ALL(syr_v2, SYR) COMPLEXES(her_v2, SYR)
REALS(spr_v2, SPR) COMPLEXES(hpr_v2, SPR)
ALL(syr2_v2, SYR2) COMPLEXES(her2_v2, SYR2)
REALS(spr2_v2, SPR2) COMPLEXES(hpr2_v2, SPR2)
ALL(trmv_v2, TRMV) ALL(trsv_v2, TRMV)
ALL(tbmv_v2, TBMV) ALL(tbsv_v2, TBMV)
ALL(tpmv_v2, TPMV) ALL(tpsv_v2, TPMV)

ALL(gemm_v2, GEMM) WIDTHS(Hgemm, GEMM) COMPLEXES(gemm3m, GEMM)
ALL(gemmBatched, GEMM_BATCHED) WIDTHS(HgemmBatched, GEMM_BATCHED)
WIDTHS(Cgemm3mBatched, GEMM_BATCHED)
ALL(gemmStridedBatched, GEMM_STRIDED) WIDTHS(HgemmStridedBatched, GEMM_STRIDED)
WIDTHS(Cgemm3mStridedBatched, GEMM_STRIDED)
WIDTHS(CgemmEx, CGEMM_EX) WIDTHS(Cgemm3mEx, CGEMM_EX)
ROUTINE(cublasSgemmGroupedBatched, GROUPED) ROUTINE(cublasSgemmGroupedBatched_64, WIDE_GROUPED)
ROUTINE(cublasDgemmGroupedBatched, GROUPED) ROUTINE(cublasDgemmGroupedBatched_64, WIDE_GROUPED)
ROUTINE(cublasGemmGroupedBatchedEx, GROUPED_EX)
ROUTINE(cublasGemmGroupedBatchedEx_64, WIDE_GROUPED_EX)
ALL(symm_v2, SYMM) COMPLEXES(hemm_v2, SYMM)
ALL(syrk_v2, SYRK) COMPLEXES(herk_v2, SYRK)
WIDTHS(CsyrkEx, SYRK_EX) WIDTHS(CherkEx, SYRK_EX) WIDTHS(Csyrk3mEx, SYRK_EX) WIDTHS(Cherk3mEx, SYRK_EX)
ALL(syr2k_v2, SYR2K) COMPLEXES(her2k_v2, SYR2K)
ALL(syrkx, SYRKX) COMPLEXES(herkx, SYRKX)
ALL(trmm_v2, TRMM) ALL(trsm_v2, TRSM) ALL(trsmBatched, TRSM_BATCHED)
ALL(geam, GEAM) ALL(dgmm, DGMM) ALL_NARROW(tpttr, TPTTR) ALL_NARROW(trttp, TRTTP)

ALL_NARROW(getrfBatched, GETRF) ALL_NARROW(getrsBatched, GETRS) ALL_NARROW(getriBatched, GETRI)
ALL_NARROW(matinvBatched, MATINV) ALL_NARROW(geqrfBatched, GEQRF) ALL_NARROW(gelsBatched, GELS)

/* Models spend their time in these. */
#define USUAL_ROW(function, ...) CALL(USUAL, function, blas(), __VA_ARGS__)
BOTH_WIDTHS(USUAL_ROW, cublasSgemmEx, FOR_SGEMM_EX);
BOTH_WIDTHS(USUAL_ROW, cublasGemmEx, FOR_GEMM_EX);
BOTH_WIDTHS(USUAL_ROW, cublasGemmBatchedEx, FOR_GEMM_BATCHED_EX);
BOTH_WIDTHS(USUAL_ROW, cublasGemmStridedBatchedEx, FOR_GEMM_STRIDED_EX);
/* clang-format on */
