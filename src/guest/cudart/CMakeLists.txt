set(sources copy.c device.c errors.c graph.c launch.c library.c memory.c pool.c properties.c
  registry.c stream.c)

vgpu_guest_library(vgpu-cudart13 FOUND_IN_MAPS API cudart SONAME libcudart.so.13
  LIKE "${VGPU_CUDA_ROOT}/lib/libcudart.so.13" SOURCES ${sources} version13.c)
target_link_libraries(vgpu-cudart13 PRIVATE vgpu_guest_extension)

# Both runtimes sit on the one driver, so CUDA 12's is built with CUDA 13's cuda.h.
set(driver_header "${CMAKE_CURRENT_BINARY_DIR}/driver_header")
configure_file("${VGPU_CUDA_ROOT}/include/cuda.h" "${driver_header}/cuda.h" COPYONLY)
vgpu_guest_library(vgpu-cudart12 OLDER FOUND_IN_MAPS API cudart SONAME libcudart.so.12
  LIKE "${VGPU_CUDA12_ROOT}/cuda_runtime/lib/libcudart.so.12"
  HEADERS "${driver_header}" "${VGPU_CUDA12_ROOT}/cuda_runtime/include"
          "${VGPU_CUDA12_ROOT}/cuda_nvcc/include"
  SOURCES ${sources} version12.c)
target_link_libraries(vgpu-cudart12 PRIVATE vgpu_guest_extension)
