add_executable(vgpu-relay main.c)
target_link_libraries(vgpu-relay PRIVATE vgpu_link_stream vgpu_sandbox)
set_target_properties(vgpu-relay PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${VGPU_HOST_DIR}")
