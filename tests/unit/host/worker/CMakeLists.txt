vgpu_unit_test(worker_guards SOURCES guards_test.c raw_guest.c LIBRARIES vgpu_channel vgpu_protocol)
target_compile_definitions(worker_guards PRIVATE WORKER_PROGRAM="$<TARGET_FILE:vgpu-worker>")
add_dependencies(worker_guards vgpu-worker vgpu-software)
