vgpu_softgpu_part(curand
  distributions.c generator.c lanes.c mrg32k3a.c mt19937.c mt19937_jump.c mtgp32.c philox.c sobol.c
  xorwow.c)

set(library "${VGPU_CUDA_ROOT}/lib/libcurand.so.10")
set(script "${CMAKE_CURRENT_SOURCE_DIR}/sobol_tables.py")
add_custom_command(OUTPUT sobol_tables.bin
  COMMAND "${CMAKE_COMMAND}" -E env "PYTHONPATH=${VGPU_GENERATORS}" "${Python3_EXECUTABLE}" -B
          "${script}" "${library}" "${CMAKE_C_COMPILER}" sobol_tables.bin
  DEPENDS "${script}" "${library}"
  VERBATIM)

# The null device does no work, so it is spared their 20 MB.
set(tables "${CMAKE_CURRENT_BINARY_DIR}/sobol_tables.bin")
foreach(variant software null)
  add_library(vgpu_sobol_${variant} OBJECT sobol_tables_${variant}.c)
  target_link_libraries(vgpu_sobol_${variant} PRIVATE cuda_headers)
  target_link_libraries(vgpu-${variant} PRIVATE vgpu_sobol_${variant})
endforeach()
set_source_files_properties(sobol_tables_software.c PROPERTIES
  OBJECT_DEPENDS "${tables}" COMPILE_DEFINITIONS "TABLES=\"${tables}\"")
