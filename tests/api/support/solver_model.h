/* Small dense matrices on the host and the device, and cuSOLVER's calls in each of the four types.
 */
#pragma once

#include <complex.h>
#include <cusolverDn.h>
#include <stdlib.h>

#include "fixture.h"

enum {
    LD = 9, /* every matrix's leading dimension, and the most columns that one has */
    M = 7,
    N = 5,
    SIDES = 3,
    UNTOUCHED = -77,
};

struct dense {
    int rows, columns;
    double complex at[LD][LD]; /* by column, and then by row */
};

extern cusolverDnHandle_t solver;
extern cudaDataType type, real_type;
extern int *info, *pivots; /* on the device, as is the workspace */
extern void *work;
extern int lwork;
extern size_t device_bytes, host_bytes;

int open_solver(void **state);
int close_solver(void **state);

/* They share a program with the others, as the library is slow to start. */
int run_tests_of_spectra(void);

/* Makes the check in each type, with either triangle. */
void in_every_type(void (*check)(cublasFillMode_t fill));

struct dense arbitrary(int rows, int columns);
struct dense positive_definite(int order);
struct dense identity(int order);
struct dense adjoint(struct dense a);
struct dense product(struct dense a, struct dense b);
struct dense difference(struct dense a, struct dense b);
struct dense diagonal_of(struct dense column);
struct dense triangle(struct dense a, cublasFillMode_t fill);

/* Each gives the next part of one run of device memory, until the check ends. */
void *upload(struct dense a);
void *room(void);
void *list_of(void *first, void *second);

struct dense download_as(cudaDataType as, const void *from, int rows, int columns);
#define download(...) download_as(type, __VA_ARGS__)

/* These compare only where kernels run. */
void assert_near(struct dense found, struct dense expected);
void assert_orthonormal(struct dense columns);
void assert_info(int index, int expected);

/* clang-format off */
#define TYPED(real, other, ...) \
    (type == CUDA_R_32F   ? cusolverDnS##real(solver, __VA_ARGS__) \
     : type == CUDA_R_64F ? cusolverDnD##real(solver, __VA_ARGS__) \
     : type == CUDA_C_32F ? cusolverDnC##other(solver, __VA_ARGS__) \
                          : cusolverDnZ##other(solver, __VA_ARGS__))
#define CALL_AS(real, other, ...) assert_ok(TYPED(real, other, __VA_ARGS__))
#define CALL(name, ...) CALL_AS(name, name, __VA_ARGS__)
#define MEASURE_AS(real, other, ...) CALL_AS(real##_bufferSize, other##_bufferSize, __VA_ARGS__)
#define MEASURE(name, ...) MEASURE_AS(name, name, __VA_ARGS__)

/* For a 64-bit routine whose query takes the same first arguments. */
#define CALL_GENERIC(name, ...) \
    do { \
        assert_ok(cusolverDnX##name##_bufferSize(solver, __VA_ARGS__, &device_bytes, \
                                                 &host_bytes)); \
        void *host_work = malloc(host_bytes + 1); \
        assert_ok(cusolverDnX##name(solver, __VA_ARGS__, work, device_bytes, host_work, \
                                    host_bytes, info)); \
        assert_ok(cudaDeviceSynchronize()); \
        free(host_work); \
    } while (0)
/* clang-format on */
