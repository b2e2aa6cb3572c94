/* OpenBLAS, loaded on first use and kept to the calling thread: the pool spreads the work. */
#pragma once

#include <cblas.h>

#include "base/error.h"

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
