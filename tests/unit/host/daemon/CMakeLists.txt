vgpu_unit_test(turns SOURCES turns_test.c "${PROJECT_SOURCE_DIR}/src/host/daemon/turns.c"
  LIBRARIES vgpu_base)
