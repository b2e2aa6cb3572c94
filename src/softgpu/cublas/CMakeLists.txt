vgpu_softgpu_part(cublas
  blas.c element.c extensions.c factorisations.c gemm.c grouped_gemm.c level1.c level2.c level3.c
  openblas.c operand.c product.c rotations.c routine.c typed_gemm.c)
set_source_files_properties(element.c product.c PROPERTIES COMPILE_OPTIONS -O3)

# Only for its header: the library is loaded on first use.
pkg_check_modules(OPENBLAS REQUIRED openblas)
target_include_directories(vgpu_softgpu_cublas SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIRS})
