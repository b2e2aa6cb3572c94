vgpu_unit_test(turns SOURCES turns_test.c "${PROJECT_SOURCE_DIR}/src/host/daemon/policy/turns.c"
  LIBRARIES vgpu_base)
vgpu_unit_test(daemon_counters SOURCES counters_test.c "${PROJECT_SOURCE_DIR}/src/host/daemon/core/counters.c"
  LIBRARIES vgpu_base)
vgpu_unit_test(daemon_reboots
  SOURCES reboots_test.c "${PROJECT_SOURCE_DIR}/src/host/daemon/admission/reboots.c" LIBRARIES vgpu_base)
vgpu_unit_test(daemon_scheduler SOURCES scheduler_test.c
  "${PROJECT_SOURCE_DIR}/src/host/daemon/policy/scheduler.c" "${PROJECT_SOURCE_DIR}/src/host/daemon/policy/turns.c"
  LIBRARIES vgpu_base)
