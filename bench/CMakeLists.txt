# Plain programs, like the API tests: the same files run on NVIDIA's libraries.
set(CMAKE_SKIP_BUILD_RPATH ON)
find_package(OpenSSL 3 REQUIRED)

add_custom_command(OUTPUT kernels.o
  COMMAND "${VGPU_CUDA_ROOT}/bin/nvcc" -c -gencode arch=compute_75,code=compute_75
    -allow-unsupported-compiler -Xcompiler -fPIC,-fno-exceptions,-fno-threadsafe-statics
    -o kernels.o "${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu"
  DEPENDS kernels.cu kernels.h
  VERBATIM)

add_library(benchmark_support STATIC measure.c)
add_library(benchmark_kernels STATIC kernels.o)
set_target_properties(benchmark_kernels PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(benchmark_kernels
  PUBLIC cuda_headers "${VGPU_CUDA_ROOT}/lib/libcudart.so.13")

add_custom_target(benchmarks)

# benchmark(TOPIC [LIBRARY...]) builds TOPIC.c as bench_TOPIC.
function(benchmark topic)
  add_executable(bench_${topic} ${topic}.c)
  target_link_libraries(bench_${topic} PRIVATE benchmark_support ${ARGN})
  add_dependencies(benchmarks bench_${topic})
endfunction()

benchmark(baselines OpenSSL::SSL)
benchmark(calls benchmark_kernels)
benchmark(copies benchmark_kernels)
benchmark(growth benchmark_kernels vgpu-cuda "${VGPU_CUDA_ROOT}/lib/libcublas.so.13")
benchmark(start benchmark_kernels)

# It runs until it is ended, so it is not named as the others are.
add_executable(steady_load load.c)
target_link_libraries(steady_load
  PRIVATE benchmark_support benchmark_kernels "${VGPU_CUDA_ROOT}/lib/libcublas.so.13")
add_dependencies(benchmarks steady_load)
