/*
 * One run of device memory, and a model of it on the host. A check gives a routine places in the
 * run, and does the routine's work on the model in plain C. The two must then agree throughout.
 */
#pragma once

#include <complex.h>
#include <cublas_v2.h>

#include "fixture.h"

/* Places in the run, in elements. Matrices there have the leading dimensions LDA, LDB and LDC. */
enum {
    ALPHA = 0,
    BETA = 1,
    A = 16,
    B = 1024,
    C = 2048,
    RUN_LENGTH = 3072,

    LDA = 11,
    LDB = 12,
    LDC = 13,
    BATCH = 3,
    STRIDE = 256,
};

/* Small whole numbers at first, so that sums and products are exact. */
extern double complex model[RUN_LENGTH];

extern cublasHandle_t blas;
extern enum precision {
    SINGLE,
    DOUBLE,
    SINGLE_COMPLEX,
    DOUBLE_COMPLEX,
    HALF,
    BFLOAT
} precision;

/* Whether the check is to call the _64 form, and the one that takes its types as arguments. */
extern bool is_wide, is_by_type;

bool is_complex(void);
cudaDataType element_type(void);
cudaDataType real_type(void);
/* What cuBLAS computes in. */
cudaDataType execution_type(void);
cudaDataType real_execution_type(void);

int open_model(void **state);
int close_model(void **state);

/*
 * Makes the check, for each case, in each precision. The calls take turns to have their scalars on
 * the host or the device, to be made at once or as a graph, and to take 32 or 64 bits.
 */
void check_everywhere(void (*check)(int which), int cases);
void check_in(enum precision first, enum precision last, void (*check)(int which), int cases);

/* As check_everywhere, and then by type, where there are the 16-bit formats too. */
void check_also_by_type(void (*check)(int which), int cases);

/* As far as the precision goes. */
bool is_near(double complex found, double complex expected);

/* After the call, for elements whose values cuBLAS does not document. */
void accept_from_device(int place, int count);

void *on_device(int place);
/* On the device: pointers to BATCH operands, STRIDE apart. */
void *batch_at(int place);
/* ALPHA, BETA or another place before A, wherever the pointer mode wants it. */
void *scalar(int place);
/* ALPHA, in the execution type. */
void *execution_alpha(void);
/* After a call that changes a scalar. */
void expect_scalar(int place, double complex value);

/* Where a routine should put its result, and what it put there: of this size if whole or real. */
void *result(void);
int64_t whole_result(void);
double real_result(cudaDataType type);
double complex element_result(void);

/* clang-format off */
#define IN_WIDTH(narrow, wide, ...) (is_wide ? wide(blas, __VA_ARGS__) : narrow(blas, __VA_ARGS__))

/* These upload the model, and then make the call in the current precision and width. */
#define MAKE_CALL(call) (begin_call(), end_call(call))
#define CALL_ONLY(name, ...) MAKE_CALL(IN_WIDTH(name, name##_64, __VA_ARGS__))
#define CALL_AS(s, d, c, z, ...) \
    MAKE_CALL(precision == SINGLE           ? IN_WIDTH(s, s##_64, __VA_ARGS__) \
              : precision == DOUBLE         ? IN_WIDTH(d, d##_64, __VA_ARGS__) \
              : precision == SINGLE_COMPLEX ? IN_WIDTH(c, c##_64, __VA_ARGS__) \
                                            : IN_WIDTH(z, z##_64, __VA_ARGS__))
#define CALL(name, ...) \
    CALL_AS(cublasS##name, cublasD##name, cublasC##name, cublasZ##name, __VA_ARGS__)

/* A real matrix that is symmetric is Hermitian. */
#define CALL_HERMITIAN(real, complex_, ...) \
    CALL_AS(cublasS##real, cublasD##real, cublasC##complex_, cublasZ##complex_, __VA_ARGS__)

/* For a routine that has no _64 form. */
#define CALL_NARROW(name, ...) \
    MAKE_CALL(precision == SINGLE           ? cublasS##name(blas, __VA_ARGS__) \
              : precision == DOUBLE         ? cublasD##name(blas, __VA_ARGS__) \
              : precision == SINGLE_COMPLEX ? cublasC##name(blas, __VA_ARGS__) \
                                            : cublasZ##name(blas, __VA_ARGS__))
/* clang-format on */

void begin_call(void);
void end_call(cublasStatus_t status);

/* Elements of the model. A negative increment runs backwards from the far end. */
double complex *in_vector(int place, int length, int increment, int index);
double complex *in_matrix(int place, int leading, int row, int column);
double complex in_operand(int place, int leading, cublasOperation_t op, int row, int column);

bool in_triangle(cublasFillMode_t fill, int row, int column);

/* How one triangle of the square matrix at A is stored. */
struct storage {
    enum {
        WHOLE,
        BAND, /* with BAND_WIDTH diagonals beside the main one */
        PACKED
    } kind;
    cublasFillMode_t fill;
    int order;
};

enum {
    BAND_WIDTH = 2
};

/* NULL for an element that is not stored. */
double complex *in_storage(struct storage storage, int row, int column);

/* The matrix that this triangle defines. */
double complex in_symmetric(struct storage storage, bool is_hermitian, int row, int column);

struct triangle {
    struct storage storage;
    cublasOperation_t op;
    cublasDiagType_t diagonal;
};

enum {
    TRIANGLES = 12
};

/* Gives A a diagonal that divides exactly. */
struct triangle choose_triangle(int which, int kind, int order);
double complex in_triangular(struct triangle triangle, int row, int column);
