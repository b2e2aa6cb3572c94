vgpu_unit_test(guest_visible
  SOURCES visible_test.c "${PROJECT_SOURCE_DIR}/src/guest/cuda/visible.c" LIBRARIES vgpu_protocol)
