/* Small matrices of whole numbers, their copies on the device in any format, and plain loops. */
#pragma once

#define DISABLE_CUSPARSE_DEPRECATED
#include <complex.h>
#include <cusparse.h>

#include "fixture.h"

#define SPARSE_TEST(test) cmocka_unit_test_setup_teardown(test, sparse_set_up, sparse_tear_down)

enum {
    LARGEST_SIDE = 8,
    BLOCK = 2, /* the side of each block in BSR */
    PLAIN = CUSPARSE_OPERATION_NON_TRANSPOSE,
};

struct model {
    int rows, columns;
    double complex at[LARGEST_SIDE][LARGEST_SIDE];
};

struct storage {
    cusparseFormat_t format;
    cudaDataType type;
    bool is_wide; /* 64-bit indices */
    cusparseIndexBase_t base;
    bool is_by_rows; /* within a block */
};

struct stored {
    int count;
    void *outer, *inner, *values;
    cusparseSpMatDescr_t descriptor;
};

struct dense {
    cudaDataType type;
    cusparseOrder_t order;
    int leading;
    void *values;
    cusparseDnMatDescr_t matrix;
    cusparseDnVecDescr_t vector; /* of its first column, if that is contiguous */
};

/* On the fixture's stream. Tearing down frees all that the functions below have made. */
extern cusparseHandle_t handle;
int sparse_set_up(void **state);
int sparse_tear_down(void **state);

/* Full of ones: the library divides by a count that it reads there, even if no kernel has run. */
void *buffer_of(size_t size);
void *kept_copy(const void *bytes, size_t size);

/* Valid for the next few calls. */
const void *scalar_of(cudaDataType type, double complex value);

/* A gappy one has about half zeros, and an empty row. */
struct model model_of(int rows, int columns, cudaDataType type, unsigned seed, bool is_gappy);
struct model model_after(int operation, struct model a);
struct model model_product(struct model a, struct model b);
struct model model_sum(double complex alpha, struct model a, double complex beta, struct model b);

struct stored store(struct model a, struct storage storage);
struct dense store_dense(struct model a, cudaDataType type, cusparseOrder_t order);

/* These wait for the stream, and compare where kernels run. */
void assert_same_bytes(const void *actual, const void *expected, size_t size);
void assert_dense(struct dense actual, struct model expected);
void assert_stored(struct stored actual, struct stored expected, int lines, size_t value_size);
