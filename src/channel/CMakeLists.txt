add_library(vgpu_channel STATIC
  backoff.c channel.c frame.c grant.c loan.c range_lock.c reception.c region.c ring.c)
target_link_libraries(vgpu_channel PUBLIC vgpu_base)
