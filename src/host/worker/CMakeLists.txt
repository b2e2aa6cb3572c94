find_package(OpenSSL 3 REQUIRED)

set_source_files_properties("${VGPU_GENERATED_DIR}/commands.c" PROPERTIES GENERATED ON)
add_executable(vgpu-worker
  arena.c backend.c blas.c blas_routines.c clearing.c console.c context.c copy.c device.c dispatch.c event.c function.c graph.c
  handles.c image.c job.c main.c memory.c module.c module_cache.c monitor.c
  outbox.c session.c siblings.c staging.c stream.c task.c
  virtual_memory.c window.c "${VGPU_GENERATED_DIR}/commands.c")
target_link_libraries(vgpu-worker PRIVATE vgpu_channel vgpu_protocol vgpu_unpack OpenSSL::Crypto ${CMAKE_DL_LIBS})
set_target_properties(vgpu-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${VGPU_HOST_DIR}")
