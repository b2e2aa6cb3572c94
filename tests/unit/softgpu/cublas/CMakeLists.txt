set(support "${PROJECT_SOURCE_DIR}/tests/api/support")
vgpu_unit_test(softgpu_blas
  SOURCES blas_test.c "${support}/blas_checks.c" "${support}/matrix.c"
    "${PROJECT_SOURCE_DIR}/src/softgpu/cublas/element.c"
  LIBRARIES softgpu_fixture vgpu-software)
