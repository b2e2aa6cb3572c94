/* Tests of cuBLAS against plain loops. Their state is a cublasHandle_t on the legacy stream. */
#pragma once

void gemm_takes_every_documented_real_type(void **state);
void gemm_transposes_either_operand(void **state);
void gemm_is_right_on_large_uneven_shapes(void **state);
void gemm_batches_by_stride_and_by_pointer(void **state);
void gemm_ignores_c_when_beta_is_zero(void **state);
void gemm_reads_scalars_from_the_device(void **state);
void trsm_solves_every_kind_of_triangle(void **state);

#define BLAS_CHECKS                                              \
    cmocka_unit_test(gemm_takes_every_documented_real_type),     \
        cmocka_unit_test(gemm_transposes_either_operand),        \
        cmocka_unit_test(gemm_is_right_on_large_uneven_shapes),  \
        cmocka_unit_test(gemm_batches_by_stride_and_by_pointer), \
        cmocka_unit_test(gemm_ignores_c_when_beta_is_zero),      \
        cmocka_unit_test(gemm_reads_scalars_from_the_device),    \
        cmocka_unit_test(trsm_solves_every_kind_of_triangle)
