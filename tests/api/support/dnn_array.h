/* A tensor with its descriptor, as doubles on the host and typed on the device. */
#pragma once

#include <cudnn.h>

#include "fixture.h"
#include "matrix.h"

#define DNN_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, free_arrays)

enum {
    MOST_RANK = 5
};

enum array_layout {
    CHANNELS_FIRST,
    CHANNELS_LAST,
    WITH_GAPS, /* after each row */
};

struct array {
    cudnnDataType_t type;
    int rank, count, sizes[MOST_RANK], strides[MOST_RANK];
    cudnnTensorDescriptor_t shape;
    struct matrix storage;
    void *device;
};

/* The two arguments that most calls take for a tensor. */
#define TENSOR(array) (array)->shape, (array)->device

/* The group's fixture makes it. Each test's arrays are freed for it. */
extern cudnnHandle_t dnn;
int create_handle(void **state);
int destroy_handle(void **state);
int free_arrays(void **state);

/* The sizes end at the first 0. It holds whole numbers from -3 to 3. */
struct array *array_create(cudnnDataType_t type, enum array_layout layout,
                           const int sizes[MOST_RANK]);

/* Packed floats between -2 and 2, no two of which are near each other, nor any near 0 or 1. */
struct array *array_of_fractions(const int sizes[MOST_RANK]);

#define SIZES(...) ((const int[MOST_RANK]){__VA_ARGS__})

/* By its index with the last dimension changing fastest, whatever the layout. */
double *array_at(const struct array *array, int index);
void array_coordinates(const struct array *array, int index, int coordinates[MOST_RANK]);

/* NULL if a coordinate is outside. */
double *array_find(const struct array *array, const int coordinates[MOST_RANK]);

/* Sets the values to beta times themselves. */
void array_scale(struct array *array, double beta);

/* Waits for the device, and compares its copy with the values, gaps included. */
void assert_array(const struct array *array, double tolerance);
