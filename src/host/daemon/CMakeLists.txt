add_executable(vgpud admin.c children.c listener.c lobby.c loop.c main.c options.c refusals.c
  roster.c workers.c)
target_link_libraries(vgpud PRIVATE vgpu_tenants vgpu_link_pci vgpu_link_stream)
set_target_properties(vgpud PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${VGPU_BIN_DIR}")
target_sources(vgpud PRIVATE container_socket.c notify.c)
add_dependencies(vgpud vgpu-worker vgpu-relay)
