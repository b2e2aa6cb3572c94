/* OpenBLAS, loaded on first use and kept to the calling thread: the pool spreads the work. */
#pragma once

#include <cblas.h>
#include <complex.h>
#include <library_types.h>

#include "base/error.h"

enum {
    /* More than any routine takes: Fortran's may use the room of their letters' hidden lengths. */
    MOST_FORTRAN_ARGUMENTS = 16
};

struct openblas {
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(cblas_dgemm) *dgemm;
    void *library;
};

/* Valid once openblas_load has succeeded. */
extern struct openblas openblas;

/* Needs no lock. */
bool openblas_load(struct error *error);

/* The Fortran function for a name such as "Strsm" or "StrsmBatched", or NULL. Needs no lock. */
void *openblas_find(const char *name);

/* These call such a function. The second is for one that returns a number. */
void openblas_call(void *function, const void *const arguments[MOST_FORTRAN_ARGUMENTS]);
double complex openblas_evaluate(void *function, cudaDataType type,
                                 const void *const arguments[MOST_FORTRAN_ARGUMENTS]);

#define FORTRAN(function, ...) \
    openblas_call(function, (const void *[MOST_FORTRAN_ARGUMENTS]){__VA_ARGS__})
