# These tests link the device's library and call it as the worker does.
set(support "${PROJECT_SOURCE_DIR}/tests/api/support")
add_library(softgpu_fixture OBJECT fixture.c "${support}/check.c" "${support}/host_functions.c")
target_include_directories(softgpu_fixture PUBLIC . "${PROJECT_SOURCE_DIR}/tests" "${support}")
target_link_libraries(softgpu_fixture PUBLIC cuda_headers PkgConfig::CMOCKA Threads::Threads m)

vgpu_unit_test(softgpu_null SOURCES null_test.c LIBRARIES softgpu_fixture vgpu-null)
