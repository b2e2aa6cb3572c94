/* cuBLAS. Each routine gets a row, by its family. */
#include "blas_arguments.h"
/* After cuBLAS's own header. */
#include "api/cublas/halves.h"
#include "buffers.h"
#include "streams.h"

/* NVIDIA's trsv sets itself up for each new stream with a call that spoils others' captures. */
static void avoid_other_captures(void)
{
    if (any_capture() && !is_capturing(used_stream()))
        drop_step();
}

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
CALL(USUAL, cublasSetMathMode, idle_blas(), value(GOOD(0, 1, 2, 3, 4, 14, 16, 18), BAD(32, -1)));
CALL(RARE, cublasGetMathMode, idle_blas(), OUT(cublasMath_t));
CALL(USUAL, cublasSetAtomicsMode, idle_blas(), between(0, 1, BAD(2, -1)));
CALL(RARE, cublasGetAtomicsMode, idle_blas(), OUT(cublasAtomicsMode_t));
CALL(USUAL, cublasSetSmCountTarget, idle_blas(), between(0, 1, BAD(-1, 100000)));
CALL(RARE, cublasGetSmCountTarget, idle_blas(), OUT(int));
CALL(USUAL, cublasSetWorkspace_v2, idle_blas(), workspace(), workspace_size());
CALL(RARE, cublasGetVersion_v2, idle_blas(), OUT(int));
CALL(RARE, cublasGetProperty, between(MAJOR_VERSION, PATCH_LEVEL, BAD(3, -1)), OUT(int));

/* A batched gemv crashes on NULL. */
static cublasHandle_t handle_for(const char *family)
{
    cublasHandle_t handle = blas();
    if (!handle && !strncmp(family, "GEMV_", strlen("GEMV_")))
        undefined();
    return handle;
}

/* A process's first cublasCgemmEx allocates memory, which spoils a capture. */
static cublasHandle_t outside_captures(void)
{
    if (any_capture())
        drop_step();
    return blas();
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

ABSORBED(RARE, cublasSetVector, LENGTH, ELEMENT_SIZE, UP);
ABSORBED(RARE, cublasGetVector, LENGTH, ELEMENT_SIZE, DOWN);
ABSORBED(RARE, cublasSetMatrix, COUNT, COUNT, ELEMENT_SIZE, UP);
ABSORBED(RARE, cublasGetMatrix, COUNT, COUNT, ELEMENT_SIZE, DOWN);
ABSORBED(RARE, cublasSetVectorAsync, LENGTH, ELEMENT_SIZE, UP, stream());
ABSORBED(RARE, cublasGetVectorAsync, LENGTH, ELEMENT_SIZE, DOWN, stream());
ABSORBED(RARE, cublasSetMatrixAsync, COUNT, COUNT, ELEMENT_SIZE, UP, stream());
ABSORBED(RARE, cublasGetMatrixAsync, COUNT, COUNT, ELEMENT_SIZE, DOWN, stream());

/* clang-format off */
#define OP between(CUBLAS_OP_N, CUBLAS_OP_C, BAD(3, 4, -1))
#define SIDE between(CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT, BAD(2))
#define FILL between(CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER, BAD(CUBLAS_FILL_MODE_FULL, 3))
#define TRIANGLE FILL, OP, between(CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT, BAD(2))
#define SIZES dimension(), dimension()
#define FRAGILE scalar(CRASHES_ON_HOST)
#define CHECKED scalar(IF_NULL | CRASHES_ON_HOST) /* on the host, in some types */
#define RUN(place) operand(place, UNCHECKED), increment(BAD(0))
#define MATRIX(place, checks) operand(place, checks), leading()
#define MATRICES(place) operands(place), leading()
#define BOTH (IF_NULL | IF_MISALIGNED)

#define SCAL dimension(), FRAGILE, RUN(0)
#define AXPY dimension(), FRAGILE, RUN(0), RUN(1)
#define COPY dimension(), RUN(0), RUN(1)
#define SWAP COPY
#define ROT COPY, FRAGILE, FRAGILE
#define DOT COPY, result(true)
#define REDUCE dimension(), RUN(0), result(false)
/* gemv takes an operation that does not exist, and what it then computes is not documented. */
#define GEMV_START between(CUBLAS_OP_N, CUBLAS_OP_C, NEVER_BAD), SIZES, \
    scalar(CRASHES_ON_HOST | UNLESS_ZERO)
#define GEMV_X operand(1, IF_MISALIGNED), increment(BAD(0))
#define GEMV GEMV_START, MATRIX(0, BOTH), GEMV_X, FRAGILE, operand(2, UNCHECKED), increment(NEVER_BAD)
#define GEMV_BATCHED GEMV_START, MATRICES(0), operands(1), increment(BAD(0)), FRAGILE, operands(2), \
    increment(NEVER_BAD), batch_count(BAD(0))
#define GEMV_STRIDED GEMV_START, MATRIX(0, BOTH), stride(), GEMV_X, stride(), FRAGILE, \
    operand(2, UNCHECKED), increment(NEVER_BAD), stride(), batch_count(BAD(0))
#define GER SIZES, CHECKED, RUN(0), RUN(1), MATRIX(2, UNCHECKED)
#define SYMV FILL, dimension(), FRAGILE, MATRIX(0, UNCHECKED), RUN(1), FRAGILE, RUN(2)
#define SYR FILL, dimension(), CHECKED, RUN(0), MATRIX(1, UNCHECKED)
#define TRMV TRIANGLE, (avoid_other_captures(), dimension()), MATRIX(0, UNCHECKED), RUN(1)
#define PRODUCT OP, OP, SIZES, dimension()
#define GEMM PRODUCT, CHECKED, MATRIX(0, IF_NULL), MATRIX(1, IF_NULL), CHECKED, MATRIX(2, IF_NULL)
#define GEMM_BATCHED PRODUCT, FRAGILE, MATRICES(0), MATRICES(1), FRAGILE, MATRICES(2), \
    batch_count(BAD(0, -1))
#define GEMM_STRIDED PRODUCT, FRAGILE, MATRIX(0, IF_NULL), stride(), MATRIX(1, IF_NULL), stride(), \
    FRAGILE, MATRIX(2, UNCHECKED), stride(), batch_count(BAD(0, -1))
#define SYMM SIDE, FILL, SIZES, CHECKED, MATRIX(0, UNCHECKED), MATRIX(1, UNCHECKED), CHECKED, \
    MATRIX(2, IF_NULL)
#define SYRK FILL, OP, SIZES, CHECKED, MATRIX(0, UNCHECKED), CHECKED, MATRIX(2, IF_NULL)
#define SYR2K FILL, OP, SIZES, CHECKED, MATRIX(0, IF_NULL), MATRIX(1, IF_NULL), CHECKED, \
    MATRIX(2, IF_NULL)
#define TRMM SIDE, TRIANGLE, SIZES, FRAGILE, MATRIX(0, UNCHECKED), MATRIX(1, UNCHECKED), \
    MATRIX(2, UNCHECKED)
#define TRSM SIDE, TRIANGLE, SIZES, CHECKED, MATRIX(0, UNCHECKED), MATRIX(1, UNCHECKED)
#define TRSM_BATCHED SIDE, TRIANGLE, SIZES, FRAGILE, MATRICES(0), MATRICES(1), batch_count(BAD(0, -1))
#define GEAM OP, OP, SIZES, scalar(IF_NULL), MATRIX(one_in(4) ? 2 : 0, UNCHECKED), scalar(IF_NULL), \
    MATRIX(1, UNCHECKED), MATRIX(2, UNCHECKED)
#define DGMM SIDE, SIZES, MATRIX(0, UNCHECKED), RUN(1), MATRIX(2, UNCHECKED)

#define ROUTINE(name, family) ABSORBED(RARE, name, handle_for(#family), family);
ROUTINE(cublasSscal_v2, SCAL) ROUTINE(cublasDscal_v2, SCAL) ROUTINE(cublasCscal_v2, SCAL)
ROUTINE(cublasZscal_v2, SCAL) ROUTINE(cublasCsscal_v2, SCAL) ROUTINE(cublasZdscal_v2, SCAL)
ROUTINE(cublasSaxpy_v2, AXPY) ROUTINE(cublasDaxpy_v2, AXPY) ROUTINE(cublasCaxpy_v2, AXPY)
ROUTINE(cublasZaxpy_v2, AXPY)
ROUTINE(cublasScopy_v2, COPY) ROUTINE(cublasDcopy_v2, COPY) ROUTINE(cublasCcopy_v2, COPY)
ROUTINE(cublasZcopy_v2, COPY)
ROUTINE(cublasSswap_v2, SWAP) ROUTINE(cublasDswap_v2, SWAP) ROUTINE(cublasCswap_v2, SWAP)
ROUTINE(cublasZswap_v2, SWAP)
ROUTINE(cublasSrot_v2, ROT) ROUTINE(cublasDrot_v2, ROT) ROUTINE(cublasCsrot_v2, ROT)
ROUTINE(cublasZdrot_v2, ROT)
ROUTINE(cublasSdot_v2, DOT) ROUTINE(cublasDdot_v2, DOT) ROUTINE(cublasCdotu_v2, DOT)
ROUTINE(cublasZdotu_v2, DOT) ROUTINE(cublasCdotc_v2, DOT) ROUTINE(cublasZdotc_v2, DOT)
ROUTINE(cublasSnrm2_v2, REDUCE) ROUTINE(cublasDnrm2_v2, REDUCE) ROUTINE(cublasScnrm2_v2, REDUCE)
ROUTINE(cublasDznrm2_v2, REDUCE) ROUTINE(cublasSasum_v2, REDUCE) ROUTINE(cublasDasum_v2, REDUCE)
ROUTINE(cublasScasum_v2, REDUCE) ROUTINE(cublasDzasum_v2, REDUCE) ROUTINE(cublasIsamax_v2, REDUCE)
ROUTINE(cublasIdamax_v2, REDUCE) ROUTINE(cublasIcamax_v2, REDUCE) ROUTINE(cublasIzamax_v2, REDUCE)
ROUTINE(cublasIsamin_v2, REDUCE) ROUTINE(cublasIdamin_v2, REDUCE) ROUTINE(cublasIcamin_v2, REDUCE)
ROUTINE(cublasIzamin_v2, REDUCE)
ROUTINE(cublasSgemv_v2, GEMV) ROUTINE(cublasDgemv_v2, GEMV) ROUTINE(cublasCgemv_v2, GEMV)
ROUTINE(cublasZgemv_v2, GEMV)
ROUTINE(cublasSgemvBatched, GEMV_BATCHED) ROUTINE(cublasDgemvBatched, GEMV_BATCHED)
ROUTINE(cublasCgemvBatched, GEMV_BATCHED) ROUTINE(cublasZgemvBatched, GEMV_BATCHED)
ROUTINE(cublasSgemvStridedBatched, GEMV_STRIDED) ROUTINE(cublasDgemvStridedBatched, GEMV_STRIDED)
ROUTINE(cublasCgemvStridedBatched, GEMV_STRIDED) ROUTINE(cublasZgemvStridedBatched, GEMV_STRIDED)
ROUTINE(cublasSger_v2, GER) ROUTINE(cublasDger_v2, GER) ROUTINE(cublasCgeru_v2, GER)
ROUTINE(cublasZgeru_v2, GER) ROUTINE(cublasCgerc_v2, GER) ROUTINE(cublasZgerc_v2, GER)
ROUTINE(cublasSsymv_v2, SYMV) ROUTINE(cublasDsymv_v2, SYMV) ROUTINE(cublasCsymv_v2, SYMV)
ROUTINE(cublasZsymv_v2, SYMV)
ROUTINE(cublasSsyr_v2, SYR) ROUTINE(cublasDsyr_v2, SYR) ROUTINE(cublasCsyr_v2, SYR)
ROUTINE(cublasZsyr_v2, SYR)
ROUTINE(cublasStrmv_v2, TRMV) ROUTINE(cublasDtrmv_v2, TRMV) ROUTINE(cublasCtrmv_v2, TRMV)
ROUTINE(cublasZtrmv_v2, TRMV) ROUTINE(cublasStrsv_v2, TRMV) ROUTINE(cublasDtrsv_v2, TRMV)
ROUTINE(cublasCtrsv_v2, TRMV) ROUTINE(cublasZtrsv_v2, TRMV)
ROUTINE(cublasSsymm_v2, SYMM) ROUTINE(cublasDsymm_v2, SYMM) ROUTINE(cublasCsymm_v2, SYMM)
ROUTINE(cublasZsymm_v2, SYMM)
ROUTINE(cublasSsyrk_v2, SYRK) ROUTINE(cublasDsyrk_v2, SYRK) ROUTINE(cublasCsyrk_v2, SYRK)
ROUTINE(cublasZsyrk_v2, SYRK)
ROUTINE(cublasSsyr2k_v2, SYR2K) ROUTINE(cublasDsyr2k_v2, SYR2K) ROUTINE(cublasCsyr2k_v2, SYR2K)
ROUTINE(cublasZsyr2k_v2, SYR2K)
ROUTINE(cublasStrmm_v2, TRMM) ROUTINE(cublasDtrmm_v2, TRMM) ROUTINE(cublasCtrmm_v2, TRMM)
ROUTINE(cublasZtrmm_v2, TRMM)
ROUTINE(cublasStrsm_v2, TRSM) ROUTINE(cublasDtrsm_v2, TRSM) ROUTINE(cublasCtrsm_v2, TRSM)
ROUTINE(cublasZtrsm_v2, TRSM)
ROUTINE(cublasStrsmBatched, TRSM_BATCHED) ROUTINE(cublasDtrsmBatched, TRSM_BATCHED)
ROUTINE(cublasCtrsmBatched, TRSM_BATCHED) ROUTINE(cublasZtrsmBatched, TRSM_BATCHED)
ROUTINE(cublasSgeam, GEAM) ROUTINE(cublasDgeam, GEAM) ROUTINE(cublasCgeam, GEAM)
ROUTINE(cublasZgeam, GEAM)
ROUTINE(cublasSdgmm, DGMM) ROUTINE(cublasDdgmm, DGMM) ROUTINE(cublasCdgmm, DGMM)
ROUTINE(cublasZdgmm, DGMM)
ROUTINE(cublasHgemm, GEMM) ROUTINE(cublasSgemm_v2, GEMM) ROUTINE(cublasDgemm_v2, GEMM)
ROUTINE(cublasCgemm_v2, GEMM) ROUTINE(cublasZgemm_v2, GEMM)
ROUTINE(cublasHgemmBatched, GEMM_BATCHED) ROUTINE(cublasSgemmBatched, GEMM_BATCHED)
ROUTINE(cublasDgemmBatched, GEMM_BATCHED) ROUTINE(cublasCgemmBatched, GEMM_BATCHED)
ROUTINE(cublasZgemmBatched, GEMM_BATCHED)
ROUTINE(cublasHgemmStridedBatched, GEMM_STRIDED) ROUTINE(cublasSgemmStridedBatched, GEMM_STRIDED)
ROUTINE(cublasDgemmStridedBatched, GEMM_STRIDED) ROUTINE(cublasCgemmStridedBatched, GEMM_STRIDED)
ROUTINE(cublasZgemmStridedBatched, GEMM_STRIDED)
    /* clang-format on */

    /*
     * Integers are left out. Which shapes of their sums work depends on the GPU, and for a small
     * product into floats cuBLAS picks different kernels in different programs, given the same
     * arguments.
     */
    static const struct types {
    cudaDataType input, output;
    int compute[3];
} all_types[] = {
    {CUDA_C_32F, CUDA_C_32F, {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_C_32F}},
    {CUDA_R_32F, CUDA_R_32F, {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F}},
    {CUDA_R_16F, CUDA_R_32F, {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_16F, CUDA_R_32F}},
    {CUDA_R_16BF, CUDA_R_16BF, {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUDA_R_32F}},
    {CUDA_R_16BF, CUDA_R_32F, {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUDA_R_32F}},
    {CUDA_R_16F, CUDA_R_16F, {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_16F, CUDA_R_16F}},
    {CUDA_R_64F, CUDA_R_64F, {CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_64F_PEDANTIC, CUDA_R_64F}},
    {CUDA_C_64F, CUDA_C_64F, {CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_64F_PEDANTIC, CUDA_C_64F}},
};
static const struct types *types;

static cudaDataType type(cudaDataType good)
{
    return value(GOOD(good), BAD(CUDA_R_8U, CUDA_C_16F));
}

/* Chooses the step's types, among these rows. */
static cudaDataType first_type(size_t first, size_t last)
{
    types = &all_types[first + below(last - first + 1)];
    return type(types->input);
}

/* clang-format off */
#define ANY_TYPE first_type(0, COUNT_OF(all_types) - 1)
#define TYPED(place, drawn_type) \
    operand(place, (place) < 2 ? IF_NULL : UNCHECKED), drawn_type, leading()
#define INPUT type(types->input)
#define OUTPUT type(types->output)
#define METHOD value(GOOD(types->compute[below(3)]), BAD(CUDA_R_8I, CUBLAS_COMPUTE_32I)), \
    value(GOOD(CUBLAS_GEMM_DEFAULT, CUBLAS_GEMM_DEFAULT_TENSOR_OP, CUBLAS_GEMM_ALGO5), BAD(-2, 24, 116))

CALL(RARE, cublasCgemmEx, outside_captures(), PRODUCT, FRAGILE, TYPED(0, first_type(0, 0)), TYPED(1, INPUT), FRAGILE,
     TYPED(2, OUTPUT));
CALL(USUAL, cublasSgemmEx, blas(), PRODUCT, FRAGILE, TYPED(0, first_type(1, 5)), TYPED(1, INPUT), FRAGILE,
     TYPED(2, OUTPUT));
CALL(USUAL, cublasGemmEx, blas(), PRODUCT, FRAGILE, TYPED(0, ANY_TYPE), TYPED(1, INPUT), FRAGILE,
     TYPED(2, OUTPUT), METHOD);
CALL(USUAL, cublasGemmBatchedEx, blas(), PRODUCT, FRAGILE, operands(0), ANY_TYPE, leading(), operands(1),
     INPUT, leading(), FRAGILE, operands(2), OUTPUT, leading(), batch_count(BAD(0)), METHOD);
CALL(USUAL, cublasGemmStridedBatchedEx, blas(), PRODUCT, FRAGILE, TYPED(0, ANY_TYPE), stride(),
     TYPED(1, INPUT), stride(), FRAGILE, TYPED(2, OUTPUT), stride(), batch_count(BAD(0)), METHOD);
/* clang-format on */
