# Macros define the functions in this table, where the generator of exports cannot see them.
set(table "${PROJECT_SOURCE_DIR}/src/protocol/blas_routines.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
file(READ "${table}" text)
string(REGEX MATCHALL " cublas[A-Z][A-Za-z0-9_]+," tabulated "${text}")
list(TRANSFORM tabulated REPLACE ".(.+)," "bare_\\1()\n")
list(JOIN tabulated "" tabulated)
file(CONFIGURE OUTPUT tabulated.txt CONTENT "${tabulated}")

set(sources gemm.c handle.c routines.c transfer.c "${CMAKE_CURRENT_BINARY_DIR}/tabulated.txt")

# cuBLAS 12 has a subset of 13's functions, with the same signatures.
foreach(major IN ITEMS 13 12)
  vgpu_guest_library(vgpu-cublas${major} API cublas SONAME libcublas.so.${major}
    LIKE "${VGPU_CUDA_ROOT}/lib/libcublas.so.13" HEADERS "${CMAKE_CURRENT_SOURCE_DIR}/headers"
    SOURCES ${sources})
  target_compile_definitions(vgpu-cublas${major} PRIVATE VGPU_CUDA_MAJOR=${major})
  target_link_libraries(vgpu-cublas${major} PRIVATE vgpu_guest_extension)
endforeach()
