vgpu_guest_library(vgpu-cuda API cuda SONAME libcuda.so.1
  TEXTS "${VGPU_CUDA_ROOT}/lib/libcudart.so.13" SOURCES
  addresses.c blas.c bulk.c call.c capture.c context.c context_settings.c copy.c copy_calls.c
  device.c device_queries.c digest.c entry_points.c errors.c event.c extension.c fill.c function.c graph.c
  graph_nodes.c handles.c image.c launch.c library.c loans.c memory.c module.c occupancy.c order.c pinned.c
  pointer.c pool.c pool_allocation.c pool_frees.c pool_memory.c pool_pieces.c
  primary.c private_tables.c
  compiler_options.c launch_attributes.c
  arena.c fork.c freeze.c mappings.c moves.c pin.c registered.c
  interruptions.c swaps.c
  remap.c report.c room.c session.c sleepers.c stream.c task.c trace.c virtual_memory.c)
target_link_libraries(vgpu-cuda PRIVATE vgpu_channel)
# Binding a function late can take a lock that a stopped thread holds (freeze.h).
target_link_options(vgpu-cuda PRIVATE "LINKER:-z,now")
# A stack check reads the thread's own data, whose page may be away.
set_property(SOURCE moves.c APPEND PROPERTY COMPILE_OPTIONS -fno-stack-protector)
# A sanitizer's locks too, and it would object to the neighbours of the program's object on a page.
if(VGPU_SANITIZE)
  set_property(SOURCE freeze.c interruptions.c moves.c swaps.c APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=all)
endif()
