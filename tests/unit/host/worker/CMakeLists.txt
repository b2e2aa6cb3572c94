function(vgpu_raw_guest_test name)
  vgpu_unit_test(worker_${name} SOURCES ${name}_test.c raw_guest.c
    LIBRARIES vgpu_channel vgpu_protocol ${ARGN})
  target_compile_definitions(worker_${name} PRIVATE WORKER_PROGRAM="$<TARGET_FILE:vgpu-worker>")
  add_dependencies(worker_${name} vgpu-worker vgpu-software)
endfunction()

vgpu_raw_guest_test(loans)
vgpu_raw_guest_test(guards)
vgpu_raw_guest_test(limits vgpu_unpack)
vgpu_raw_guest_test(evasion)
vgpu_raw_guest_test(libraries vgpu_api_cublas)
vgpu_raw_guest_test(plans vgpu_api_cudnn vgpu_api_cufft)
vgpu_raw_guest_test(slow_calls)
vgpu_raw_guest_test(solver vgpu_api_cusolver)

set(worker "${PROJECT_SOURCE_DIR}/src/host/worker")
file(GLOB meter CONFIGURE_DEPENDS "${worker}/accounting/meter*.c")
vgpu_unit_test(worker_meter SOURCES meter_test.c ${meter} "${worker}/accounting/utilisation.c"
  LIBRARIES vgpu_channel vgpu_protocol)
target_link_options(worker_meter PRIVATE LINKER:--wrap=clock_gettime)

vgpu_unit_test(worker_image SOURCES image_test.c "${worker}/cuda/modules/image.c"
  LIBRARIES vgpu_unpack cuda_headers)

vgpu_unit_test(worker_cublaslt
  SOURCES cublaslt_test.c "${worker}/cublaslt/matmul.c" "${worker}/cublaslt/descriptors.c"
          "${worker}/cublaslt/algorithms.c"
  LIBRARIES vgpu_api_cublaslt cuda_headers)

set(cusparse descriptors.c generic.c older.c own_handle.c plan.c steps.c)
list(TRANSFORM cusparse PREPEND "${worker}/cusparse/")
vgpu_unit_test(worker_cusparse SOURCES cusparse_test.c ${cusparse}
  LIBRARIES vgpu_api_cusparse vgpu_protocol cuda_headers)

find_package(OpenSSL 3 REQUIRED)
vgpu_unit_test(worker_module_cache
  SOURCES module_cache_test.c "${worker}/cuda/modules/module_cache.c"
          "${PROJECT_SOURCE_DIR}/src/guest/cuda/modules/digest.c"
  LIBRARIES vgpu_protocol OpenSSL::Crypto)
