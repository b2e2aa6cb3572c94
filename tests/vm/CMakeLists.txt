# The guest's test program. It takes its kernels from the API tests.
add_executable(probe probe.c)
target_link_libraries(probe PRIVATE api_support vgpu-nvml)
set_target_properties(probe PROPERTIES SKIP_BUILD_RPATH ON)
