# The entry points are those of the guest's library, under the names that this header gives them.
file(GLOB shared CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/api/cusparse/*.c")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shared})
set(names "")
foreach(source IN LISTS shared)
  file(READ "${source}" text)
  string(REGEX MATCHALL "bare_cusparse[A-Za-z0-9_]+" found "${text}")
  list(TRANSFORM found REPLACE "bare_(.+)" "#define \\0 \\1\n")
  string(APPEND names ${found})
endforeach()
file(CONFIGURE OUTPUT implemented.h CONTENT "${names}")

vgpu_softgpu_part(cusparse
  arithmetic.c conversions.c entries.c handle.c operands.c steps.c ${shared})
target_include_directories(vgpu_softgpu_cusparse PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(vgpu_softgpu_cusparse PRIVATE "SHELL:-include softgpu/cusparse/api.h")
