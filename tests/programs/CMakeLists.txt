# A program that the tests of whole programs drive, one step at a time.
add_executable(scenario scenario.c)
target_link_libraries(scenario PRIVATE vgpu-cuda vgpu-cudart13 vgpu-nvml cuda_headers)
set_target_properties(scenario PROPERTIES
  SKIP_BUILD_RPATH ON RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# The program that "make soak" runs and kills.
add_executable(soak_guest soak_guest.c)
target_link_libraries(soak_guest PRIVATE vgpu-cuda cuda_headers)
set_target_properties(soak_guest PROPERTIES
  SKIP_BUILD_RPATH ON RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# Holds up its own streams, in many ways.
add_executable(held_streams held_streams.c)
target_link_libraries(held_streams PRIVATE vgpu-cuda vgpu-cublas13 cuda_headers)
set_target_properties(held_streams PROPERTIES
  SKIP_BUILD_RPATH ON RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# Goes past the stated limits.
add_executable(excess excess.c)
target_link_libraries(excess PRIVATE vgpu-cuda cuda_headers)
set_target_properties(excess PROPERTIES
  SKIP_BUILD_RPATH ON RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# Cancels and interrupts its threads, and has thousands wait.
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
add_executable(many_threads many_threads.c)
target_link_libraries(many_threads PRIVATE
  vgpu-cuda vgpu-cudart13 vgpu-nvml cuda_headers Threads::Threads PkgConfig::SECCOMP)
set_target_properties(many_threads PROPERTIES
  SKIP_BUILD_RPATH ON RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# Its threads want the same memory or context at once.
add_executable(rival_threads rival_threads.c)
target_link_libraries(rival_threads PRIVATE vgpu-cuda cuda_headers Threads::Threads)
set_target_properties(rival_threads PROPERTIES
  SKIP_BUILD_RPATH ON RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# Calls from several threads while its worker is stopped.
add_executable(slow_calls slow_calls.c)
target_link_libraries(slow_calls PRIVATE
  vgpu-cuda vgpu-cudart13 vgpu-nvml cuda_headers Threads::Threads)
set_target_properties(slow_calls PROPERTIES
  SKIP_BUILD_RPATH ON RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# Linked against NVIDIA's own runtimes, with every symbol bound at load.
add_executable(on_cuda12 two_runtimes.c)
target_include_directories(on_cuda12 SYSTEM PRIVATE
  "${VGPU_CUDA12_ROOT}/cuda_runtime/include" "${VGPU_CUDA12_ROOT}/cuda_nvcc/include")
target_link_libraries(on_cuda12 PRIVATE
  "${VGPU_CUDA12_ROOT}/cuda_runtime/lib/libcudart.so.12" vgpu-cublas12 ${CMAKE_DL_LIBS})
add_library(on_cuda13 MODULE two_runtimes.c)
target_link_libraries(on_cuda13 PRIVATE
  "${VGPU_CUDA_ROOT}/lib/libcudart.so.13" "${VGPU_CUDA_ROOT}/lib/libcublas.so.13" cuda_headers)
foreach(target IN ITEMS on_cuda12 on_cuda13)
  target_link_options(${target} PRIVATE "LINKER:-z,now" "LINKER:-rpath-link,${VGPU_GUEST_DIR}")
  set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests"
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endforeach()
