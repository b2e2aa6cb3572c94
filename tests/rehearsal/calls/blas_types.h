/* Data types for cuBLAS. A step chooses a set that goes together, and then draws from it. */
#pragma once

#include <cublas_v2.h>

/* This one, or one that no routine takes. */
cudaDataType type(cudaDataType good);

extern const struct product_types {
    cudaDataType input, output;
    int compute[3];
} * product_types;

enum {
    LAST_PRODUCT_TYPES = 7
};

/* Chooses among these rows, and draws the input's type. */
cudaDataType first_type(size_t first, size_t last);
cudaDataType grouped_type(void);

extern const struct vector_types {
    cudaDataType element, part, execution, executed_part;
} * vector_types;

/* How many rows there are to choose among. */
enum vector_kinds {
    CHOSEN = 0,
    REAL_KINDS = 4,
    ANY_KIND = 6,
};

void choose_vector_types(enum vector_kinds kinds);
cudaDataType first_vector_type(enum vector_kinds kinds);
