vgpu_unit_test(softgpu_usage SOURCES usage_test.c LIBRARIES softgpu_fixture vgpu-software)
