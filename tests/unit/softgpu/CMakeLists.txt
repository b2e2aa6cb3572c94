# These tests link the device's library and call it as the worker does.
set(support "${PROJECT_SOURCE_DIR}/tests/api/support")
add_library(softgpu_fixture OBJECT fixture.c "${support}/check.c" "${support}/host_functions.c")
target_include_directories(softgpu_fixture PUBLIC "${PROJECT_SOURCE_DIR}/tests" "${support}")
target_link_libraries(softgpu_fixture PUBLIC cuda_headers PkgConfig::CMOCKA Threads::Threads m)
pkg_check_modules(UNPACKERS REQUIRED IMPORTED_TARGET libzstd liblz4)

foreach(topic device memory copy stream capture module launch blas usage several_devices)
  vgpu_unit_test(softgpu_${topic} SOURCES ${topic}_test.c LIBRARIES softgpu_fixture vgpu-software)
endforeach()
vgpu_unit_test(softgpu_null SOURCES null_test.c LIBRARIES softgpu_fixture vgpu-null)

target_link_libraries(softgpu_module PRIVATE PkgConfig::UNPACKERS)
target_sources(softgpu_blas PRIVATE "${support}/blas_checks.c" "${support}/matrix.c"
  "${PROJECT_SOURCE_DIR}/src/softgpu/blas/element.c")

vgpu_unit_test(softgpu_address_map
  SOURCES address_map_test.c "${PROJECT_SOURCE_DIR}/src/softgpu/address_map.c"
  LIBRARIES vgpu_base cuda_headers)
