foreach(topic device memory copy stream capture module launch several_devices capability)
  vgpu_unit_test(softgpu_${topic} SOURCES ${topic}_test.c LIBRARIES softgpu_fixture vgpu-software)
endforeach()
target_link_libraries(softgpu_capability PRIVATE vgpu_base)
pkg_check_modules(UNPACKERS REQUIRED IMPORTED_TARGET libzstd liblz4)
target_link_libraries(softgpu_module PRIVATE PkgConfig::UNPACKERS)

vgpu_unit_test(softgpu_address_map
  SOURCES address_map_test.c "${PROJECT_SOURCE_DIR}/src/softgpu/driver/memory/address_map.c"
  LIBRARIES vgpu_base cuda_headers)
