/*
 * The words of routines.h. Each is a parameter of NVIDIA's: which part of a solver_call holds it,
 * its type in a routine for numbers of type T, and its name there. A word that starts with X is for
 * the 64-bit routines, and one that ends in _IN is const.
 */
#pragma once

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are types and names */
#define SOLVER_PART(T) __typeof__(_Generic((T){0}, float: 0.0f, cuComplex: 0.0f, default: 0.0))

#define AS_UPLO(T)         VALUE, cublasFillMode_t, uplo
#define AS_DIAG(T)         VALUE, cublasDiagType_t, diag
#define AS_SIDE(T)         VALUE, cublasSideMode_t, side
#define AS_TRANS(T)        VALUE, cublasOperation_t, trans
#define AS_ITYPE(T)        VALUE, cusolverEigType_t, itype
#define AS_JOBZ(T)         VALUE, cusolverEigMode_t, jobz
#define AS_JOBVL(T)        VALUE, cusolverEigMode_t, jobvl
#define AS_JOBVR(T)        VALUE, cusolverEigMode_t, jobvr
#define AS_RANGE(T)        VALUE, cusolverEigRange_t, range
#define AS_JOBU(T)         VALUE, signed char, jobu
#define AS_JOBVT(T)        VALUE, signed char, jobvt
#define AS_ECON(T)         VALUE, int, econ
#define AS_M(T)            VALUE, int, m
#define AS_N(T)            VALUE, int, n
#define AS_K(T)            VALUE, int, k
#define AS_NRHS(T)         VALUE, int, nrhs
#define AS_IL(T)           VALUE, int, il
#define AS_IU(T)           VALUE, int, iu
#define AS_BATCH(T)        VALUE, int, batch
#define AS_LDA(T)          VALUE, int, lda
#define AS_LDB(T)          VALUE, int, ldb
#define AS_LDU(T)          VALUE, int, ldu
#define AS_LDV(T)          VALUE, int, ldv
#define AS_STRIDE_A(T)     VALUE, long long, stride_a
#define AS_STRIDE_W(T)     VALUE, long long, stride_w
#define AS_STRIDE_U(T)     VALUE, long long, stride_u
#define AS_STRIDE_V(T)     VALUE, long long, stride_v
#define AS_VL(T)           BOUND, SOLVER_PART(T), vl
#define AS_VU(T)           BOUND, SOLVER_PART(T), vu
#define AS_A(T)            OPERAND, T *, A
#define AS_A_IN(T)         OPERAND, const T *, A
#define AS_A_LIST(T)       OPERAND, T **, A
#define AS_B(T)            OPERAND, T *, B
#define AS_B_IN(T)         OPERAND, const T *, B
#define AS_B_LIST(T)       OPERAND, T **, B
#define AS_U(T)            OPERAND, T *, U
#define AS_U_IN(T)         OPERAND, const T *, U
#define AS_V(T)            OPERAND, T *, V
#define AS_V_IN(T)         OPERAND, const T *, V
#define AS_W(T)            OPERAND, SOLVER_PART(T) *, W
#define AS_W_IN(T)         OPERAND, const SOLVER_PART(T) *, W
#define AS_E(T)            OPERAND, SOLVER_PART(T) *, E
#define AS_E_IN(T)         OPERAND, const SOLVER_PART(T) *, E
#define AS_TAU(T)          OPERAND, T *, TAU
#define AS_TAU_IN(T)       OPERAND, const T *, TAU
#define AS_TAUP(T)         OPERAND, T *, TAUP
#define AS_PIVOTS(T)       OPERAND, int *, PIVOTS
#define AS_PIVOTS_IN(T)    OPERAND, const int *, PIVOTS
#define AS_INFO(T)         OPERAND, int *, INFO
#define AS_WORK(T)         OTHER, T *, work
#define AS_LWORK(T)        OTHER, int, work_size
#define AS_NEEDED(T)       OTHER, int *, needed_elements
#define AS_SYEVJ(T)        OTHER, syevjInfo_t, syevj
#define AS_GESVDJ(T)       OTHER, gesvdjInfo_t, gesvdj
#define AS_FOUND(T)        OTHER, int *, found
#define AS_ERRORS(T)       OTHER, double *, errors

#define AS_XM(T)           VALUE, int64_t, m
#define AS_XN(T)           VALUE, int64_t, n
#define AS_XNRHS(T)        VALUE, int64_t, nrhs
#define AS_XIL(T)          VALUE, int64_t, il
#define AS_XIU(T)          VALUE, int64_t, iu
#define AS_XBATCH(T)       VALUE, int64_t, batch
#define AS_XLDA(T)         VALUE, int64_t, lda
#define AS_XLDB(T)         VALUE, int64_t, ldb
#define AS_XLDU(T)         VALUE, int64_t, ldu
#define AS_XLDV(T)         VALUE, int64_t, ldv
#define AS_TYPE_A(T)       VALUE, cudaDataType, type_a
#define AS_TYPE_B(T)       VALUE, cudaDataType, type_b
#define AS_TYPE_U(T)       VALUE, cudaDataType, type_u
#define AS_TYPE_V(T)       VALUE, cudaDataType, type_v
#define AS_TYPE_W(T)       VALUE, cudaDataType, type_w
#define AS_TYPE_TAU(T)     VALUE, cudaDataType, type_tau
#define AS_COMPUTE(T)      VALUE, cudaDataType, compute_type
#define AS_XW(T)           OPERAND, void *, W
#define AS_XW_IN(T)        OPERAND, const void *, W
#define AS_XPIVOTS(T)      OPERAND, int64_t *, PIVOTS
#define AS_XPIVOTS_IN(T)   OPERAND, const int64_t *, PIVOTS
#define AS_PARAMS(T)       OTHER, cusolverDnParams_t, params
#define AS_XVL(T)          OTHER, void *, lowest
#define AS_XVU(T)          OTHER, void *, highest
#define AS_XFOUND(T)       OTHER, int64_t *, found64
#define AS_XLWORK(T)       OTHER, size_t, work_size
#define AS_HOST_WORK(T)    OTHER, void *, host_work
#define AS_HOST_LWORK(T)   OTHER, size_t, host_size
#define AS_DEVICE_BYTES(T) OTHER, size_t *, needed_bytes
#define AS_HOST_BYTES(T)   OTHER, size_t *, needed_host_bytes

/* Gives f(part, type, name) for each word in a list in brackets, of up to 39. */
#define SOLVER_EACH(f, T, words) SOLVER_SCAN(SOLVER_START(f, T, SOLVER_OPEN words, END, ))
#define SOLVER_OPEN(...) __VA_ARGS__
#define SOLVER_START(...) SOLVER_STEP(__VA_ARGS__)
#define SOLVER_STEP(f, T, word, next, ...) \
    SOLVER_APPLY(f, AS_##word(T)) \
    SOLVER_APPLY(SOLVER_SECOND, SOLVER_AT_##next, SOLVER_AGAIN, ) \
    SOLVER_BRACKETS(f, T, next, __VA_ARGS__)
#define SOLVER_APPLY(f, ...) f(__VA_ARGS__)
#define SOLVER_SECOND(first, second, ...) second
#define SOLVER_AT_END , SOLVER_DONE
#define SOLVER_BRACKETS ()
#define SOLVER_AGAIN() SOLVER_STEP
#define SOLVER_DONE() SOLVER_NOTHING
#define SOLVER_NOTHING(...)
#define SOLVER_SCAN(...) SOLVER_SCAN9(SOLVER_SCAN9(SOLVER_SCAN9(__VA_ARGS__)))
#define SOLVER_SCAN9(...) SOLVER_SCAN3(SOLVER_SCAN3(SOLVER_SCAN3(__VA_ARGS__)))
#define SOLVER_SCAN3(...) SOLVER_SCAN1(SOLVER_SCAN1(SOLVER_SCAN1(__VA_ARGS__)))
#define SOLVER_SCAN1(...) __VA_ARGS__

/* Where a solver_call keeps a parameter. */
#define SOLVER_VALUE(name) problem.values.name
#define SOLVER_BOUND(name) problem.name
#define SOLVER_OPERAND(name) operands[SOLVER_##name]
#define SOLVER_OTHER(name) name

#define SOLVER_DECLARE(part, type, name) , type name
#define SOLVER_KEEP(part, type, name) \
    call.SOLVER_##part(name) = (__typeof__(call.SOLVER_##part(name)))name;
#define SOLVER_PASS(part, type, name) , (type)call->SOLVER_##part(name)

/* Defines a function of NVIDIA's signature, which hands its call to serve(handle, &call). */
#define SOLVER_ENTRY(function, serve, id, T, data_type, words) \
    cusolverStatus_t function(cusolverDnHandle_t handle SOLVER_EACH(SOLVER_DECLARE, T, words)) \
    { \
        struct solver_call call = {.problem.routine = SOLVER_##id}; \
        SOLVER_EACH(SOLVER_KEEP, T, words) \
        call.problem.type = data_type; \
        return serve(handle, &call); \
    }

/* From a row of routines.h, these give f(function, id, T, data type, words) for each form. */
#define SOLVER_RUNS(f, forms, id, complex_stem, family, words, ...) \
    SOLVER_##forms(f, id, complex_stem, , words)
#define SOLVER_QUERIES(f, forms, id, complex_stem, family, words, query) \
    SOLVER_##forms(f, id, complex_stem, _bufferSize, query)
#define SOLVER_TYPED(f, id, complex_stem, suffix, words) \
    f(cusolverDnS##id##suffix, id, float, CUDA_R_32F, words) \
    f(cusolverDnD##id##suffix, id, double, CUDA_R_64F, words) \
    f(cusolverDnC##complex_stem##suffix, id, cuComplex, CUDA_C_32F, words) \
    f(cusolverDnZ##complex_stem##suffix, id, cuDoubleComplex, CUDA_C_64F, words)
#define SOLVER_GENERIC(f, id, complex_stem, suffix, words) \
    f(cusolverDn##id##suffix, id, void, type_a, words)
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */
