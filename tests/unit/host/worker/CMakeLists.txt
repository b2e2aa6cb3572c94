vgpu_unit_test(worker_guards SOURCES guards_test.c raw_guest.c LIBRARIES vgpu_channel vgpu_protocol)
target_compile_definitions(worker_guards PRIVATE WORKER_PROGRAM="$<TARGET_FILE:vgpu-worker>")
add_dependencies(worker_guards vgpu-worker vgpu-software)

vgpu_unit_test(worker_limits SOURCES limits_test.c raw_guest.c
  LIBRARIES vgpu_channel vgpu_protocol vgpu_unpack)
target_compile_definitions(worker_limits PRIVATE WORKER_PROGRAM="$<TARGET_FILE:vgpu-worker>")
add_dependencies(worker_limits vgpu-worker vgpu-software)

vgpu_unit_test(worker_evasion SOURCES evasion_test.c raw_guest.c LIBRARIES vgpu_channel vgpu_protocol)
target_compile_definitions(worker_evasion PRIVATE WORKER_PROGRAM="$<TARGET_FILE:vgpu-worker>")
add_dependencies(worker_evasion vgpu-worker vgpu-software)

vgpu_unit_test(worker_meter SOURCES meter_test.c "${PROJECT_SOURCE_DIR}/src/host/worker/meter.c"
  "${PROJECT_SOURCE_DIR}/src/host/worker/utilisation.c" LIBRARIES vgpu_channel vgpu_protocol)
target_link_options(worker_meter PRIVATE LINKER:--wrap=clock_gettime)

vgpu_unit_test(worker_image SOURCES image_test.c "${PROJECT_SOURCE_DIR}/src/host/worker/image.c"
  LIBRARIES vgpu_unpack cuda_headers)

find_package(OpenSSL 3 REQUIRED)
vgpu_unit_test(worker_module_cache
  SOURCES module_cache_test.c "${PROJECT_SOURCE_DIR}/src/host/worker/module_cache.c"
          "${PROJECT_SOURCE_DIR}/src/guest/cuda/digest.c"
  LIBRARIES vgpu_protocol OpenSSL::Crypto)
