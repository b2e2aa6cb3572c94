add_subdirectory(ptx)

# Only for its header: the library is loaded on first use.
pkg_check_modules(OPENBLAS REQUIRED openblas)

# The rows of cuGetErrorName's table, from NVIDIA's header.
file(STRINGS "${VGPU_CUDA_ROOT}/include/cuda.h" results REGEX "^ +CUDA_(SUCCESS|ERROR_[A-Z0-9_]+) += ")
string(REGEX MATCHALL " CUDA_[A-Z0-9_]+ +=" results "${results}")
list(TRANSFORM results REPLACE " ([A-Z0-9_]+) +=" "{\\1, \"\\1\"},\n")
list(JOIN results "" results)
file(CONFIGURE OUTPUT result_names.inc CONTENT "${results}")

add_library(vgpu_softgpu OBJECT
  address_map.c attributes.c capture.c command.c console.c context.c cooperative.c copy.c device.c
  driver.c event.c function.c graph.c graph_edit.c handle.c image.c launch.c limits.c log.c memory.c
  memset.c module.c nvml.c pinned.c pool.c queue.c reservation.c stream.c stream_memory.c
  usage.c virtual_memory.c
  blas/blas.c blas/element.c blas/extensions.c blas/gemm.c blas/level1.c blas/level2.c blas/level3.c
  blas/openblas.c blas/product.c blas/routine.c blas/typed_gemm.c)
target_include_directories(vgpu_softgpu PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(vgpu_softgpu SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIRS})
target_link_libraries(vgpu_softgpu
  PUBLIC vgpu_ptx vgpu_unpack cuda_headers Threads::Threads ${CMAKE_DL_LIBS} m)
set_source_files_properties(blas/element.c blas/product.c PROPERTIES COMPILE_OPTIONS -O3)

foreach(variant software null)
  add_library(vgpu-${variant} SHARED variant_${variant}.c)
  target_link_libraries(vgpu-${variant} PRIVATE vgpu_softgpu)
  # nodelete: its threads outlive a dlclose.
  target_link_options(vgpu-${variant} PRIVATE
    "LINKER:-Bsymbolic,-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  set_target_properties(vgpu-${variant} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${VGPU_HOST_DIR}"
    LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endforeach()
