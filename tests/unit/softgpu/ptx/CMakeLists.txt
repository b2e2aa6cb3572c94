add_compile_options(-Wno-unused-parameter -ffp-contract=off)

add_library(ptx_test_harness STATIC harness.c)
target_include_directories(ptx_test_harness PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(ptx_test_harness PUBLIC vgpu_ptx Threads::Threads PkgConfig::CMOCKA)

set(seeds "${PROJECT_BINARY_DIR}/tests/fuzz/fuzz_ptx.given")
file(MAKE_DIRECTORY "${seeds}")
foreach(suite IN ITEMS control float integer memory module paths programs shortcuts warp)
  vgpu_unit_test(test_ptx_${suite} SOURCES test_${suite}.c LIBRARIES ptx_test_harness)
  set_tests_properties(test_ptx_${suite} PROPERTIES
    FIXTURES_SETUP ptx_seeds ENVIRONMENT "VGPU_FUZZ_SEEDS=${seeds}")
endforeach()
vgpu_unit_test(test_ptx_random_paths SOURCES test_random_paths.c LIBRARIES ptx_test_harness)

set(programs_ptx "${CMAKE_CURRENT_BINARY_DIR}/programs.ptx")
add_custom_command(OUTPUT "${programs_ptx}"
  COMMAND "${VGPU_CUDA_ROOT}/bin/nvcc" -ptx -arch=sm_90 -w -o "${programs_ptx}" programs.cu
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  DEPENDS programs.cu)
target_sources(test_ptx_programs PRIVATE "${programs_ptx}")
target_compile_definitions(test_ptx_programs PRIVATE PROGRAMS_PTX="${programs_ptx}")
