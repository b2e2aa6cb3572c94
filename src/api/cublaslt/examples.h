/* Arguments that the device takes, for the fuzzer to start from. */
#pragma once

#include "api/cublaslt/descriptors.h"

/* clang-format off */
#define LT_EXAMPLE_TYPES {.compute = CUBLAS_COMPUTE_32F}
#define LT_EXAMPLE_LAYOUT {.rows = 4, .columns = 4, .leading = 4, .batch_count = 1}
#define LT_EXAMPLE_ALGORITHM \
    &(struct lt_algorithm){.mark = LT_ALGORITHM_MARK, .types = LT_EXAMPLE_TYPES, .splits = 1}
#define LT_EXAMPLE_TRANSFORM \
    &(struct lt_transform){.layouts = {LT_EXAMPLE_LAYOUT, LT_EXAMPLE_LAYOUT, LT_EXAMPLE_LAYOUT}}
#define LT_EXAMPLE_PRODUCT &(struct lt_product){ \
    .operation = {.pointers[LT_BIAS] = LT_FULL_ALIGNMENT, .compute_type = CUBLAS_COMPUTE_32F, \
                  .fill_mode = CUBLAS_FILL_MODE_FULL, .epilogue = CUBLASLT_EPILOGUE_BIAS, \
                  .aux_type = LT_DEFAULT_TYPE, .bias_type = LT_DEFAULT_TYPE}, \
    .layouts = {LT_EXAMPLE_LAYOUT, LT_EXAMPLE_LAYOUT, LT_EXAMPLE_LAYOUT, LT_EXAMPLE_LAYOUT}}
/* clang-format on */
