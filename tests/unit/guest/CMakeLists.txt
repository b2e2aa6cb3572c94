vgpu_unit_test(guest_mappings
  SOURCES mappings_test.c "${PROJECT_SOURCE_DIR}/src/guest/cuda/registered/process_mappings.c" LIBRARIES vgpu_base)
vgpu_unit_test(guest_descriptor SOURCES descriptor_test.c LIBRARIES vgpu_base)
