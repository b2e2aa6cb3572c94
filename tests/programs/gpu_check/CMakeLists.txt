# What "make gpu-check" packs beside the API tests and the benchmarks.
set(CMAKE_SKIP_BUILD_RPATH ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/gpu_check")

add_executable(occupant occupant.c)
target_include_directories(occupant PRIVATE "${PROJECT_SOURCE_DIR}/bench")
target_link_libraries(occupant PRIVATE benchmark_kernels)

add_executable(forget_memory forget_memory.c)

# cubins_program(NAME CODE...) builds cubins.c with its kernels in those forms alone: in a fatbin
# for the runtime, and as bare images for the driver.
function(cubins_program name)
  set(nvcc "${VGPU_CUDA_ROOT}/bin/nvcc" -allow-unsupported-compiler)
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/cubin_kernels.cu")
  set(assembly ".section .note.GNU-stack,\"\",@progbits\n.section .rodata\n")
  set(table ".section .data.rel.ro\n.balign 8\n.globl bare_images\nbare_images:\n")
  set(images "")
  foreach(code IN LISTS ARGN)
    set(image "${CMAKE_CURRENT_BINARY_DIR}/cubin_kernels.${code}")
    if(code MATCHES "^sm_")
      add_custom_command(OUTPUT "${image}"
        COMMAND "${VGPU_CUDA_ROOT}/bin/ptxas" -arch ${code} -o "${image}" cubin_kernels.compute_75
        DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/cubin_kernels.compute_75"
        VERBATIM)
    else()
      add_custom_command(OUTPUT "${image}"
        COMMAND ${nvcc} -ptx -arch ${code} -o "${image}" "${source}"
        DEPENDS cubin_kernels.cu cubin_kernels.h
        VERBATIM)
    endif()
    list(APPEND images "${image}")
    string(APPEND assembly ".balign 16\n${code}: .incbin \"${image}\"\n.byte 0\n")
    string(APPEND table ".quad ${code}\n")
  endforeach()
  file(CONFIGURE OUTPUT ${name}_images.s CONTENT "${assembly}${table}.quad 0\n")
  add_custom_command(OUTPUT ${name}_images.o
    COMMAND "${CMAKE_C_COMPILER}" -c ${name}_images.s
    DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/${name}_images.s" ${images}
    VERBATIM)
  list(JOIN ARGN , codes)
  add_custom_command(OUTPUT ${name}_kernels.o
    COMMAND ${nvcc} -c -arch compute_75 -code ${codes}
      -Xcompiler -fPIC,-fno-exceptions,-fno-threadsafe-statics -o ${name}_kernels.o "${source}"
    DEPENDS cubin_kernels.cu cubin_kernels.h
    VERBATIM)
  add_executable(${name} cubins.c ${name}_kernels.o ${name}_images.o)
  target_link_libraries(${name} PRIVATE api_support vgpu-cuda)
endfunction()

cubins_program(cubins sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120)
# The software device runs only PTX. With this, it shows that the expected values are right.
cubins_program(cubins_as_ptx compute_75)
