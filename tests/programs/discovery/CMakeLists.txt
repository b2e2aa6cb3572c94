# Programs that look for the GPU, or start children, in each of the ways that real ones do.
set(folder "${PROJECT_BINARY_DIR}/tests/discovery")
file(MAKE_DIRECTORY "${folder}")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${folder}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${folder}")
set(CMAKE_C_VISIBILITY_PRESET default)

add_executable(spawner spawner.c)
set_target_properties(spawner PROPERTIES ENABLE_EXPORTS ON)
add_library(interposer SHARED interposer.c)
target_link_libraries(interposer PRIVATE ${CMAKE_DL_LIBS})

set(nvcc "${VGPU_CUDA_ROOT}/bin/nvcc" -allow-unsupported-compiler -Xcompiler -fPIC)
add_custom_command(OUTPUT squares.o
  COMMAND ${nvcc} -c -o squares.o "${CMAKE_CURRENT_SOURCE_DIR}/squares.cu"
  DEPENDS squares.cu
  VERBATIM)
add_custom_target(discovery_programs ALL DEPENDS
  "${folder}/squares-static" "${folder}/squares-fixed" "${folder}/squares-shared"
  "${folder}/libsquares.so")

# link_squares(NAME OPTION...) links as users do, with nvcc.
function(link_squares name)
  add_custom_command(OUTPUT "${folder}/${name}"
    COMMAND ${nvcc} "-L${VGPU_CUDA_ROOT}/lib" -o "${folder}/${name}" squares.o ${ARGN}
    DEPENDS squares.o
    VERBATIM)
endfunction()
link_squares(squares-static)
link_squares(squares-fixed -Xcompiler -no-pie)
link_squares(squares-shared -cudart none -l:libcudart.so.13)
link_squares(libsquares.so -shared)
