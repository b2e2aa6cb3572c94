vgpu_softgpu_part(curand
  distributions.c generator.c lanes.c mrg32k3a.c mt19937.c mt19937_jump.c mtgp32.c philox.c sobol.c
  xorwow.c)

set(library "${VGPU_CUDA_ROOT}/lib/libcurand.so.10")
set(script "${CMAKE_CURRENT_SOURCE_DIR}/sobol_tables.py")
set(tables "${VGPU_HOST_DIR}/sobol.tables")
add_custom_command(OUTPUT "${tables}"
  COMMAND "${CMAKE_COMMAND}" -E env "PYTHONPATH=${VGPU_GENERATORS}" "${Python3_EXECUTABLE}" -B
          "${script}" "${library}" "${CMAKE_C_COMPILER}" "${tables}"
  DEPENDS "${script}" "${library}"
  VERBATIM)
add_custom_target(vgpu_sobol_tables DEPENDS "${tables}")
add_dependencies(vgpu-software vgpu_sobol_tables)

# The null device does no work, so it is spared their 20 MB.
foreach(variant software null)
  add_library(vgpu_sobol_${variant} OBJECT sobol_tables_${variant}.c)
  target_link_libraries(vgpu_sobol_${variant} PRIVATE cuda_headers)
  target_link_libraries(vgpu-${variant} PRIVATE vgpu_sobol_${variant})
endforeach()
