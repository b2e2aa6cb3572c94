add_library(vgpu_link_pci STATIC
  agent.c board.c bus.c claims.c death_notice.c device.c file_owner.c host.c host_file.c
  lending.c pace.c presence.c ring_pump.c slices.c)
target_link_libraries(vgpu_link_pci PUBLIC vgpu_channel)
