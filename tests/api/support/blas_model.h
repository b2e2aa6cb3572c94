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
    DOUBLE_COMPLEX
} precision;

int open_model(void **state);
int close_model(void **state);

/* Makes the check, for each case, in each precision: with scalars on the host, and on the device,
 * and both at once and as a graph. */
void check_everywhere(void (*check)(int which), int cases);

void *on_device(int place);
/* On the device: pointers to BATCH operands, STRIDE apart. */
void *batch_at(int place);
/* ALPHA or BETA, wherever the pointer mode wants it. */
void *scalar(int place);

/* Where a routine should put its result, and what it put there: of this size if whole or real. */
void *result(void);
int whole_result(void);
double real_result(void);
double complex element_result(void);

/* Uploads the model, and then makes the call in the current precision. */
#define CALL_AS(s, d, c, z, ...)                                                 \
    (begin_call(), end_call(precision == SINGLE           ? s(blas, __VA_ARGS__) \
                            : precision == DOUBLE         ? d(blas, __VA_ARGS__) \
                            : precision == SINGLE_COMPLEX ? c(blas, __VA_ARGS__) \
                                                          : z(blas, __VA_ARGS__)))
#define CALL(name, ...) \
    CALL_AS(cublasS##name, cublasD##name, cublasC##name, cublasZ##name, __VA_ARGS__)
void begin_call(void);
void end_call(cublasStatus_t status);

/* Elements of the model. A negative increment runs backwards from the far end. */
double complex *in_vector(int place, int length, int increment, int index);
double complex *in_matrix(int place, int leading, int row, int column);
double complex in_operand(int place, int leading, cublasOperation_t op, int row, int column);

/* The matrix at A, as far as one triangle of it defines it. */
bool in_triangle(cublasFillMode_t fill, int row, int column);
double complex in_symmetric(cublasFillMode_t fill, int row, int column);

struct triangle {
    cublasFillMode_t fill;
    cublasOperation_t op;
    cublasDiagType_t diagonal;
};

enum {
    TRIANGLES = 12
};

/* Gives A a diagonal that divides exactly. */
struct triangle choose_triangle(int which);
double complex in_triangular(struct triangle triangle, int row, int column);
