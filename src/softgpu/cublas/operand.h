/* What a routine reads and writes, and the copies that give OpenBLAS the layout that it takes. */
#pragma once

#include "softgpu/cublas/blas.h"

enum {
    OPERAND_WRITTEN = 1 << 0,
    OPERAND_VECTOR = 1 << 1,   /* one row, whose leading dimension is the size of the increment */
    OPERAND_REVERSED = 1 << 2, /* by a negative increment */
    OPERAND_IF_ALPHA = 1 << 3, /* need not exist if that scalar is 0 */
    OPERAND_IF_BETA = 1 << 4,
    OPERAND_OPTIONAL = 1 << 5,   /* may be NULL */
    OPERAND_ANY_STEP = 1 << 6,   /* its increment may be 0 */
    OPERAND_REQUIRED = 1 << 7,   /* NULL is refused at the call, and is not left to fault */
    OPERAND_FACTOR = 1 << 8,     /* the same, unless alpha is 0 and on the host */
    OPERAND_RUN = 1 << 9,        /* contiguous, so OpenBLAS takes no step with it */
    OPERAND_BY_MODE = 1 << 10,   /* on the host or the device, as scalars are */
    OPERAND_PRIVATE = 1 << 11,   /* worked on in a copy, which no other thread can change */
    OPERAND_TOO_LARGE = 1 << 12, /* a size does not fit in the layout, nor in OpenBLAS's integers */
};

struct operand {
    struct matrices layout; /* with no element, if the routine has no such operand */
    unsigned flags;
};

/* The nearest int, other than INT_MIN. */
int saturated(int64_t value);

struct operand matrix_operand(cudaDataType type, const void *a, int64_t rows, int64_t columns,
                              int64_t leading, unsigned flags);
struct operand vector_operand(cudaDataType type, const void *x, int64_t length, int64_t increment,
                              unsigned flags);
struct operand run_operand(cudaDataType type, const void *x, int64_t length, unsigned flags);

/* The diagonals of a matrix, with one in each row. */
struct operand band_operand(cudaDataType type, const void *a, int64_t below, int64_t above,
                            int64_t columns, int64_t leading);

/* One triangle of a matrix, with no gaps between its columns. */
struct operand packed_operand(cudaDataType type, const void *a, int64_t order, unsigned flags);

/* The operand of a batch: by stride, or with its address taken for an array of pointers. */
struct operand strided(struct operand operand, long long stride);
struct operand indirect(struct operand operand);

bool operand_is_empty(const struct operand *operand);

/* One member of a batch, in host memory. */
struct view {
    uint8_t *bytes; /* NULL if it is not needed */
    const struct element *element;
    int leading;
};

uint8_t *view_at(struct view view, int row, int column);
double complex view_get(struct view view, int row, int column);
void view_put(struct view view, int row, int column, double complex value);

/* The format that OpenBLAS computes in, for numbers that are stored in this one. */
const struct element *working_element(const struct element *element);

/*
 * Replaces the view with a copy from malloc, unless it is already contiguous if a vector, and in
 * the wanted format. False when out of memory.
 */
bool operand_gather(const struct operand *operand, const struct element *wanted, struct view *view);

/* Writes such a copy back if the operand is written, and frees it. */
void operand_scatter(const struct operand *operand, struct view gathered, struct view original);
