# The rows of cuGetErrorName's table, from NVIDIA's header.
file(STRINGS "${VGPU_CUDA_ROOT}/include/cuda.h" results REGEX "^ +CUDA_(SUCCESS|ERROR_[A-Z0-9_]+) += ")
string(REGEX MATCHALL " CUDA_[A-Z0-9_]+ +=" results "${results}")
list(TRANSFORM results REPLACE " ([A-Z0-9_]+) +=" "{\\1, \"\\1\"},\n")
list(JOIN results "" results)
file(CONFIGURE OUTPUT result_names.inc CONTENT "${results}")

vgpu_softgpu_part(driver primary_context.c
  core/attributes.c core/console.c core/context.c core/device.c core/driver.c
  core/handle.c core/limits.c core/log.c core/pool.c core/usage.c
  memory/address_map.c memory/memory.c memory/pinned.c memory/reservation.c
  memory/virtual_memory.c
  order/capture.c order/command.c order/event.c order/graph.c order/graph_edit.c order/graph_exec.c
  order/queue.c order/stream.c order/stream_capture.c
  work/cooperative.c work/copy.c work/launch.c work/memset.c work/stream_memory.c
  code/function.c code/image.c code/module.c)
target_include_directories(vgpu_softgpu_driver PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(vgpu_softgpu_driver PUBLIC vgpu_ptx vgpu_unpack)
