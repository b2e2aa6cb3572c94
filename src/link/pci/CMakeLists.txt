add_library(vgpu_link_pci STATIC
  agent.c board.c bus.c device.c host.c host_file.c pace.c presence.c range_lock.c slices.c)
target_link_libraries(vgpu_link_pci PUBLIC vgpu_channel)
