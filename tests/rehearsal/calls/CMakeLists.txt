# A plain CUDA program with no RPATH, so that the same file runs on NVIDIA's libraries.
set(CMAKE_SKIP_BUILD_RPATH ON)

# Machine code for the rehearsal's H100 spares it the compiler. The software device takes the PTX.
set(nvcc "${VGPU_CUDA_ROOT}/bin/nvcc" -allow-unsupported-compiler
  -gencode arch=compute_75,code=compute_75 -gencode arch=compute_90,code=sm_90
  "${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu")
add_custom_command(OUTPUT kernels.o kernels.fatbin
  COMMAND ${nvcc} -c -Xcompiler -fPIC,-fno-exceptions,-fno-threadsafe-statics -o kernels.o
  COMMAND ${nvcc} -fatbin -o kernels.fatbin
  DEPENDS kernels.cu kernels.h
  VERBATIM)
set_source_files_properties(families/module.c PROPERTIES
  OBJECT_DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin"
  COMPILE_DEFINITIONS "FATBIN=\"${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin\"")

file(GLOB families CONFIGURE_DEPENDS families/*.c)
add_executable(random_calls main.c step.c arguments.c objects.c buffers.c streams.c shapes.c
  blas_arguments.c blas_types.c kernels.o ${families})
target_include_directories(random_calls PRIVATE . "${PROJECT_SOURCE_DIR}/src")
target_compile_options(random_calls PRIVATE -Wno-deprecated-declarations)
target_link_libraries(random_calls
  PRIVATE cuda_headers vgpu-cuda "${VGPU_CUDA_ROOT}/lib/libcudart.so.13"
          "${VGPU_CUDA_ROOT}/lib/libcublas.so.13" "${VGPU_CUDA_ROOT}/lib/libcublasLt.so.13"
          "${VGPU_CUDA_ROOT}/lib/libcurand.so.10")
set_target_properties(random_calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
