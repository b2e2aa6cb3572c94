/* A batch of padded column-major matrices, as doubles on the host and typed on the device. */
#pragma once

#include <library_types.h>
#include <stddef.h>

struct matrix {
    cudaDataType type;
    int rows, columns, leading, batch;
    size_t stride;
    double *values;
    void *device;
    void **pointers; /* on the device, to each matrix of the batch */
};

/* Its values are whole numbers from -3 to 3, so that sums of products are exact in any order. */
struct matrix matrix_create(cudaDataType type, int rows, int columns, int batch, unsigned seed);
void matrix_free(struct matrix *matrix);

double *matrix_at(const struct matrix *matrix, int index, int row, int column);
void matrix_upload(const struct matrix *matrix);

/* Compares the device's copy with the values, padding included. */
void assert_matrix_on_device(const struct matrix *matrix, double tolerance);

/* Writes a small whole number, or NaN, in the given format. */
void encode_number(cudaDataType type, double value, void *to);
double decode_number(cudaDataType type, const void *from);

/* Of a real format. */
size_t size_of(cudaDataType type);
