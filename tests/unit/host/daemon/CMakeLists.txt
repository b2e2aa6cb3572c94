set(daemon "${PROJECT_SOURCE_DIR}/src/host/daemon")
vgpu_unit_test(turns SOURCES turns_test.c "${daemon}/policy/turns.c" LIBRARIES vgpu_base)
vgpu_unit_test(daemon_counters SOURCES counters_test.c "${daemon}/core/counters.c"
  LIBRARIES vgpu_base)
vgpu_unit_test(daemon_reboots SOURCES reboots_test.c "${daemon}/admission/reboots.c"
  LIBRARIES vgpu_base)
vgpu_unit_test(daemon_scheduler SOURCES scheduler_test.c "${daemon}/policy/scheduler.c"
  "${daemon}/policy/turns.c" "${daemon}/core/timers.c" LIBRARIES vgpu_base)
vgpu_unit_test(daemon_timers SOURCES timers_test.c "${daemon}/core/timers.c" "${daemon}/core/loop.c"
  LIBRARIES vgpu_base)
