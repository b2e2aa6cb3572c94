/* What each family of cuBLAS's routines takes after its handle, as the functions that draw it. */
#pragma once

#include "blas_arguments.h"
#include "blas_types.h"

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): Int and T are types */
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

#define FOR_SCAL dimension(), FRAGILE, RUN(0)
#define FOR_AXPY dimension(), FRAGILE, RUN(0), RUN(1)
#define FOR_COPY dimension(), RUN(0), RUN(1)
#define FOR_ROT FOR_COPY, FRAGILE, FRAGILE
#define FOR_DOT FOR_COPY, result(true)
#define FOR_REDUCE dimension(), RUN(0), result(false)
#define FOR_ROTM FOR_COPY, rotation()
#define FOR_ROTG rotation(), rotation(), rotation(), rotation()
#define FOR_ROTMG FOR_ROTG, rotation()

#define FIRST_RUN(kinds) operand(0, UNCHECKED), first_vector_type(kinds), increment(BAD(0))
#define TWO_RUNS(kinds) FIRST_RUN(kinds), operand(1, UNCHECKED), AS(element), increment(BAD(0))
#define AS(member) type(vector_types->member)
#define FOR_SCAL_EX dimension(), FRAGILE, (choose_vector_types(ANY_KIND), AS(execution)), \
    FIRST_RUN(CHOSEN), AS(execution)
#define FOR_AXPY_EX dimension(), FRAGILE, (choose_vector_types(ANY_KIND), AS(execution)), \
    TWO_RUNS(CHOSEN), AS(execution)
#define FOR_COPY_EX dimension(), TWO_RUNS(ANY_KIND)
#define FOR_ROT_EX FOR_COPY_EX, FRAGILE, FRAGILE, one_in(2) ? AS(element) : AS(part), AS(execution)
#define FOR_ROTM_EX dimension(), TWO_RUNS(REAL_KINDS), rotation(), AS(element), AS(execution)
#define FOR_ROTG_EX rotation(), rotation(), first_vector_type(REAL_KINDS), rotation(), rotation(), \
    AS(element), AS(execution)
#define FOR_ROTMG_EX rotation(), first_vector_type(REAL_KINDS), rotation(), AS(element), rotation(), \
    AS(element), rotation(), AS(element), rotation(), AS(element), AS(execution)
#define FOR_DOT_EX FOR_COPY_EX, result(true), AS(element), AS(execution)
#define FOR_SEARCH_EX dimension(), FIRST_RUN(ANY_KIND), result(false)
#define FOR_NRM2_EX FOR_SEARCH_EX, AS(part), AS(executed_part)
#define FOR_ASUM_EX FOR_SEARCH_EX, AS(executed_part), AS(execution)

/* gemv takes an operation that does not exist, and what it then computes is not documented. */
#define GEMV_START between(CUBLAS_OP_N, CUBLAS_OP_C, NEVER_BAD), SIZES, \
    scalar(CRASHES_ON_HOST | UNLESS_ZERO)
#define GEMV_X operand(1, IF_MISALIGNED), increment(BAD(0))
#define FOR_GEMV GEMV_START, MATRIX(0, BOTH), GEMV_X, FRAGILE, operand(2, UNCHECKED), increment(NEVER_BAD)
#define FOR_GEMV_BATCHED GEMV_START, MATRICES(0), operands(1), increment(BAD(0)), FRAGILE, operands(2), \
    increment(NEVER_BAD), batch_count(BAD(0))
#define FOR_GEMV_STRIDED GEMV_START, MATRIX(0, BOTH), stride(), GEMV_X, stride(), FRAGILE, \
    operand(2, UNCHECKED), increment(NEVER_BAD), stride(), batch_count(BAD(0))
#define FOR_GER SIZES, CHECKED, RUN(0), RUN(1), MATRIX(2, UNCHECKED)
#define FOR_SYMV FILL, dimension(), FRAGILE, MATRIX(0, UNCHECKED), RUN(1), FRAGILE, RUN(2)
#define FOR_SYR FILL, dimension(), CHECKED, RUN(0), MATRIX(1, UNCHECKED)
#define FOR_TRMV TRIANGLE, (avoid_other_captures(), dimension()), MATRIX(0, UNCHECKED), RUN(1)
#define DIAGONALS between(0, 2, BAD(-1))
#define PACKED operand(2, UNCHECKED)
#define FOR_GBMV OP, SIZES, DIAGONALS, DIAGONALS, CHECKED, MATRIX(0, UNCHECKED), RUN(1), CHECKED, RUN(2)
#define FOR_SBMV FILL, dimension(), DIAGONALS, CHECKED, MATRIX(0, UNCHECKED), RUN(1), CHECKED, RUN(2)
#define FOR_SPMV FILL, dimension(), CHECKED, PACKED, RUN(0), CHECKED, RUN(1)
#define FOR_SPR FILL, dimension(), CHECKED, RUN(0), PACKED
#define FOR_SYR2 FILL, dimension(), CHECKED, RUN(0), RUN(1), MATRIX(2, UNCHECKED)
#define FOR_SPR2 FILL, dimension(), CHECKED, RUN(0), RUN(1), PACKED
#define FOR_TBMV TRIANGLE, dimension(), DIAGONALS, MATRIX(0, UNCHECKED), RUN(1)
#define FOR_TPMV TRIANGLE, dimension(), PACKED, RUN(1)

#define PRODUCT OP, OP, SIZES, (avoid_other_captures(), dimension())
#define FOR_GEMM PRODUCT, CHECKED, MATRIX(0, IF_NULL), MATRIX(1, IF_NULL), CHECKED, MATRIX(2, IF_NULL)
#define FOR_GEMM_BATCHED PRODUCT, FRAGILE, MATRICES(0), MATRICES(1), FRAGILE, MATRICES(2), \
    batch_count(BAD(0, -1))
#define FOR_GEMM_STRIDED PRODUCT, FRAGILE, MATRIX(0, IF_NULL), stride(), MATRIX(1, IF_NULL), stride(), \
    FRAGILE, MATRIX(2, UNCHECKED), stride(), batch_count(BAD(0, -1))
#define FOR_SYMM SIDE, FILL, SIZES, CHECKED, MATRIX(0, UNCHECKED), MATRIX(1, UNCHECKED), CHECKED, \
    MATRIX(2, IF_NULL)
#define FOR_SYRK FILL, OP, SIZES, CHECKED, MATRIX(0, UNCHECKED), CHECKED, MATRIX(2, IF_NULL)
#define FOR_SYR2K FILL, OP, SIZES, CHECKED, MATRIX(0, IF_NULL), MATRIX(1, IF_NULL), CHECKED, \
    MATRIX(2, IF_NULL)
#define FOR_TRMM SIDE, TRIANGLE, SIZES, FRAGILE, MATRIX(0, UNCHECKED), MATRIX(1, UNCHECKED), \
    MATRIX(2, UNCHECKED)
#define FOR_TRSM SIDE, TRIANGLE, SIZES, CHECKED, MATRIX(0, UNCHECKED), MATRIX(1, UNCHECKED)
#define FOR_TRSM_BATCHED SIDE, TRIANGLE, SIZES, FRAGILE, MATRICES(0), MATRICES(1), batch_count(BAD(0, -1))
#define FOR_GEAM OP, OP, SIZES, scalar(IF_NULL), MATRIX(one_in(4) ? 2 : 0, UNCHECKED), scalar(IF_NULL), \
    MATRIX(1, UNCHECKED), MATRIX(2, UNCHECKED)
#define FOR_DGMM SIDE, SIZES, MATRIX(0, UNCHECKED), RUN(1), MATRIX(2, UNCHECKED)
#define FOR_SYRKX FILL, OP, SIZES, CHECKED, MATRIX(0, UNCHECKED), MATRIX(1, UNCHECKED), CHECKED, \
    MATRIX(2, IF_NULL)
#define FOR_TPTTR FILL, dimension(), PACKED, MATRIX(0, UNCHECKED)
#define FOR_TRTTP FILL, dimension(), MATRIX(0, UNCHECKED), PACKED

#define ANY_TYPE first_type(0, LAST_PRODUCT_TYPES)
#define TYPED(place, drawn_type) \
    operand(place, (place) < 2 ? IF_NULL : UNCHECKED), drawn_type, leading()
#define INPUT type(product_types->input)
#define OUTPUT type(product_types->output)
#define METHOD value(GOOD(product_types->compute[below(3)]), BAD(CUDA_R_8I, CUBLAS_COMPUTE_32I)), \
    value(GOOD(CUBLAS_GEMM_DEFAULT, CUBLAS_GEMM_DEFAULT_TENSOR_OP, CUBLAS_GEMM_ALGO5), BAD(-2, 24, 116))
#define TYPED_PRODUCT(first) PRODUCT, FRAGILE, TYPED(0, first), TYPED(1, INPUT), FRAGILE, TYPED(2, OUTPUT)
#define FOR_CGEMM_EX TYPED_PRODUCT((avoid_captures(), first_type(0, 0)))
#define FOR_SGEMM_EX TYPED_PRODUCT(first_type(1, 5))
#define FOR_GEMM_EX TYPED_PRODUCT(ANY_TYPE), METHOD
#define FOR_GEMM_BATCHED_EX PRODUCT, FRAGILE, operands(0), ANY_TYPE, leading(), operands(1), INPUT, \
    leading(), FRAGILE, operands(2), OUTPUT, leading(), batch_count(BAD(0)), METHOD
#define FOR_GEMM_STRIDED_EX PRODUCT, FRAGILE, TYPED(0, ANY_TYPE), stride(), TYPED(1, INPUT), \
    stride(), FRAGILE, TYPED(2, OUTPUT), stride(), batch_count(BAD(0)), METHOD
/* cuBLAS does not look at the type of C. */
#define FOR_SYRK_EX FILL, OP, SIZES, FRAGILE, operand(0, UNCHECKED), type(CUDA_C_32F), leading(), \
    FRAGILE, operand(2, UNCHECKED), said(CUDA_C_32F), leading()

/* Two groups, of which the second may be bad. */
#define EACH(T, first, second) ((T *)memcpy(scratch(sizeof(T[2])), (T[]){first, second}, sizeof(T[2])))
#define GROUP_SHAPES(Int) EACH(cublasOperation_t, CUBLAS_OP_T, OP), \
    EACH(cublasOperation_t, CUBLAS_OP_N, OP), EACH(Int, 16, dimension()), EACH(Int, 3, dimension()), \
    EACH(Int, 8, dimension()), group_scalars()
#define GROUP_COUNTS(Int) between(1, 2, BAD(0, -1)), EACH(Int, 1, between(1, 2, BAD(0, -1)))
#define LEADINGS(Int) EACH(Int, 16, leading())
#define GROUPS(Int) GROUP_SHAPES(Int), operands(0), LEADINGS(Int), operands(1), LEADINGS(Int), \
    group_scalars(), operands(2), LEADINGS(Int), GROUP_COUNTS(Int)
#define TYPED_GROUPS(Int) GROUP_SHAPES(Int), operands(0), grouped_type(), LEADINGS(Int), \
    operands(1), INPUT, LEADINGS(Int), group_scalars(), operands(2), OUTPUT, LEADINGS(Int), \
    GROUP_COUNTS(Int), said(product_types->compute[0])
#define FOR_GROUPED GROUPS(int)
#define FOR_WIDE_GROUPED GROUPS(int64_t)
#define FOR_GROUPED_EX TYPED_GROUPS(int)
#define FOR_WIDE_GROUPED_EX TYPED_GROUPS(int64_t)

/* Pivots are given only to be written, as those in memory may be anything. */
#define NO_PIVOTS (say("NULL"), NULL)
#define MEMBERS batch_count(BAD(0, -1))
#define FOR_GETRF dimension(), MATRICES(0), integers(true), integers(false), MEMBERS
#define FOR_GETRS OP, SIZES, MATRICES(0), NO_PIVOTS, MATRICES(1), bad_argument(), batch_count(NEVER_BAD)
#define FOR_GETRI dimension(), MATRICES(0), NO_PIVOTS, MATRICES(1), integers(false), MEMBERS
#define FOR_MATINV dimension(), MATRICES(0), MATRICES(1), integers(false), MEMBERS
#define FOR_GEQRF SIZES, MATRICES(0), operands(1), bad_argument(), MEMBERS
#define FOR_GELS between(CUBLAS_OP_N, CUBLAS_OP_N, BAD(1, 3)), SIZES, dimension(), MATRICES(0), \
    MATRICES(1), bad_argument(), integers(true), MEMBERS
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */
