find_package(OpenSSL 3 REQUIRED)

set_source_files_properties("${VGPU_GENERATED_DIR}/commands.c" PROPERTIES GENERATED ON)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(vgpu-worker ${sources} "${VGPU_GENERATED_DIR}/commands.c")
target_link_libraries(vgpu-worker PRIVATE vgpu_host_libraries vgpu_channel vgpu_protocol vgpu_sandbox vgpu_unpack
  OpenSSL::Crypto ${CMAKE_DL_LIBS})
target_link_options(vgpu-worker PRIVATE LINKER:--export-dynamic-symbol=ioctl) # see driver/hmm.c
if(VGPU_SANITIZE)
  set_source_files_properties(libraries/clean_heap.c
    PROPERTIES COMPILE_DEFINITIONS VGPU_SANITIZER_HAS_MALLOC)
else()
  target_link_options(vgpu-worker PRIVATE LINKER:--export-dynamic-symbol=malloc)
endif()
set_target_properties(vgpu-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${VGPU_HOST_DIR}")
# The name under which it waits for a guest, so that ps tells the two apart.
add_custom_command(TARGET vgpu-worker POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E create_symlink vgpu-worker "${VGPU_HOST_DIR}/vgpu-ready")
if(VGPU_SANITIZE MATCHES thread)
  set_source_files_properties(cuda/memory/secret_place.c
    PROPERTIES COMPILE_DEFINITIONS VGPU_THREAD_SANITIZER)
endif()
# These replace functions of libc's.
vgpu_optimise_across_files(vgpu-worker EXCEPT libraries/clean_heap.c driver/hmm.c)
