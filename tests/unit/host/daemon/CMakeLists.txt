vgpu_unit_test(turns SOURCES turns_test.c "${PROJECT_SOURCE_DIR}/src/host/daemon/turns.c"
  LIBRARIES vgpu_base)
vgpu_unit_test(daemon_tally SOURCES tally_test.c "${PROJECT_SOURCE_DIR}/src/host/daemon/tally.c"
  LIBRARIES vgpu_base)
vgpu_unit_test(daemon_reboots
  SOURCES reboots_test.c "${PROJECT_SOURCE_DIR}/src/host/daemon/reboots.c" LIBRARIES vgpu_base)
vgpu_unit_test(daemon_scheduler SOURCES scheduler_test.c
  "${PROJECT_SOURCE_DIR}/src/host/daemon/scheduler.c" "${PROJECT_SOURCE_DIR}/src/host/daemon/turns.c"
  LIBRARIES vgpu_base)
