# Plain CUDA programs. They know nothing of vgpu and have no RPATH, so that the same files run on
# NVIDIA's libraries.
set(CMAKE_SKIP_BUILD_RPATH ON)

# api_kernels(NAME CODE) compiles support/NAME.cu to NAME.o, which needs no C++ library.
function(api_kernels name code)
  add_custom_command(OUTPUT ${name}.o
    COMMAND "${VGPU_CUDA_ROOT}/bin/nvcc" -c -gencode arch=compute_75,code=${code}
      -allow-unsupported-compiler -Xcompiler -fPIC,-fno-exceptions,-fno-threadsafe-statics
      -o ${name}.o "${CMAKE_CURRENT_SOURCE_DIR}/support/${name}.cu"
    DEPENDS support/${name}.cu support/kernels.h
    VERBATIM)
endfunction()
api_kernels(kernels compute_75)
api_kernels(turing_only sm_75)

add_library(api_support STATIC kernels.o turing_only.o
  support/blas_checks.c support/check.c support/fixture.c support/host_functions.c support/matrix.c)
target_include_directories(api_support PUBLIC support "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(api_support
  PUBLIC cuda_headers PkgConfig::CMOCKA Threads::Threads m "${VGPU_CUDA_ROOT}/lib/libcudart.so.13")

add_custom_target(api_tests)

set(launcher "${VGPU_BIN_DIR}/vgpu" run --backend software --)
if(VGPU_SANITIZE STREQUAL thread)
  set(launcher "${CMAKE_CURRENT_SOURCE_DIR}/watch_races.sh" "${PROJECT_BINARY_DIR}")
endif()

# api_test(TOPIC [LIBRARY...]) builds TOPIC.c as api_TOPIC, and runs it on the software device.
function(api_test topic)
  add_executable(api_${topic} ${topic}.c)
  target_link_libraries(api_${topic} PRIVATE api_support ${ARGN})
  add_dependencies(api_tests api_${topic})
  add_test(NAME api_${topic} COMMAND ${launcher} $<TARGET_FILE:api_${topic}>)
  set_tests_properties(api_${topic} PROPERTIES LABELS api TIMEOUT 120)
endfunction()

foreach(topic device memory copy stream per_thread launch graph graph_nodes capture process fault
              user_objects)
  api_test(${topic})
endforeach()
api_kernels(grid_kernels compute_75)
api_test(cooperative)
target_sources(api_cooperative PRIVATE grid_kernels.o)
foreach(topic blas blas_vectors blas_matrix_vector blas_matrices blas_factorisations blas_mixed)
  api_test(${topic} "${VGPU_CUDA_ROOT}/lib/libcublas.so.13")
  target_sources(api_${topic} PRIVATE support/blas_model.c)
  target_include_directories(api_${topic} PRIVATE "${PROJECT_SOURCE_DIR}/src") # for halves.h
endforeach()
foreach(topic lt_descriptors lt_products)
  api_test(${topic} "${VGPU_CUDA_ROOT}/lib/libcublas.so.13" "${VGPU_CUDA_ROOT}/lib/libcublasLt.so.13")
  target_sources(api_${topic} PRIVATE support/lt_problem.c)
endforeach()
foreach(topic dnn_convolutions dnn_layers)
  api_test(${topic} "${VGPU_CUDA_ROOT}/lib/libcudnn.so.9")
  target_sources(api_${topic} PRIVATE support/dnn_array.c)
endforeach()
foreach(topic dnn_descriptors dnn_routines)
  api_test(${topic} "${VGPU_CUDA_ROOT}/lib/libcudnn.so.9")
endforeach()
api_test(solver "${VGPU_CUDA_ROOT}/lib/libcusolver.so.12")
target_sources(api_solver PRIVATE support/solver_model.c support/solver_spectra.c)
api_test(driver vgpu-cuda)
api_test(virtual_memory vgpu-cuda)
api_test(pool vgpu-cuda)
set_tests_properties(api_pool PROPERTIES ENVIRONMENT VGPU_SOFTWARE_DEVICES=2)
api_test(nvml vgpu-nvml)
api_test(context vgpu-cuda ${CMAKE_DL_LIBS})
api_test(pointer vgpu-cuda)
api_test(kernel_settings vgpu-cuda)
api_test(lookups vgpu-cuda ${CMAKE_DL_LIBS})
api_test(shapes)
api_test(held_stream vgpu-cuda)
set_tests_properties(api_held_stream PROPERTIES ENVIRONMENT VGPU_SOFTWARE_DEVICES=2)
api_kernels(talking_kernels compute_75)
api_test(output vgpu-cuda)
target_sources(api_output PRIVATE talking_kernels.o)
api_kernels(rand_kernels compute_75)
api_test(rand "${VGPU_CUDA_ROOT}/lib/libcurand.so.10")
target_sources(api_rand PRIVATE rand_kernels.o)
api_test(fft "${VGPU_CUDA_ROOT}/lib/libcufft.so.12")
foreach(topic dnn_rnn dnn_ctc_dropout)
  api_test(${topic} "${VGPU_CUDA_ROOT}/lib/libcudnn.so.9")
  target_compile_options(api_${topic} PRIVATE -Wno-deprecated-declarations)
endforeach()
target_sources(api_dnn_rnn PRIVATE support/rnn_network.c)
api_test(dnn_graph_rules "${VGPU_CUDA_ROOT}/lib/libcudnn.so.9")
foreach(topic sparse sparse_older)
  api_test(${topic} "${VGPU_CUDA_ROOT}/lib/libcusparse.so.12")
  target_sources(api_${topic} PRIVATE support/sparse_model.c)
endforeach()
api_test(threads)
api_test(unified)
api_test(registered)
api_test(sequences)
target_sources(api_sequences PRIVATE support/ordering.c)

# Thrust needs the C++ library and its exceptions, which the other kernels do without.
add_custom_command(OUTPUT general.o
  COMMAND "${VGPU_CUDA_ROOT}/bin/nvcc" -c -gencode arch=compute_80,code=compute_80
    -allow-unsupported-compiler -Xcompiler -fPIC
    -o general.o "${CMAKE_CURRENT_SOURCE_DIR}/support/general.cu"
  DEPENDS support/general.cu support/general.h
  VERBATIM)
api_test(general stdc++)
target_sources(api_general PRIVATE general.o)

# api_fatbin(NAME CODE...) gives api_images support/target.cu as a fatbin, in the array NAME.
api_test(images vgpu-cuda)
function(api_fatbin name)
  list(TRANSFORM ARGN REPLACE "^[a-z]+_(.+)$" "-gencode=arch=compute_\\1,code=\\0")
  add_custom_command(OUTPUT ${name}.c BYPRODUCTS ${name}.fatbin
    COMMAND "${VGPU_CUDA_ROOT}/bin/nvcc" -fatbin ${ARGN} -allow-unsupported-compiler
      -o ${name}.fatbin "${CMAKE_CURRENT_SOURCE_DIR}/support/target.cu"
    COMMAND "${VGPU_CUDA_ROOT}/bin/bin2c" --const --type longlong --name ${name} ${name}.fatbin
      > ${name}.c
    DEPENDS support/target.cu
    VERBATIM)
  target_sources(api_images PRIVATE ${name}.c)
endfunction()
api_fatbin(hopper_code sm_90)
api_fatbin(hopper_codes sm_90 sm_90a)
api_fatbin(hopper_ptxs compute_90 compute_90a)
api_fatbin(hopper_code_and_specific_ptx sm_90 compute_90a)
api_fatbin(specific_ptx compute_90a)
api_fatbin(newest_ptx compute_121)
api_fatbin(spread_of_ptx compute_75 compute_87 compute_100)
api_fatbin(other_codes_and_ptx compute_75 sm_89 sm_110)
