vgpu_guest_library(vgpu-nvml API nvml SONAME libnvidia-ml.so.1 SOURCES device.c system.c usage.c)
target_link_libraries(vgpu-nvml PRIVATE vgpu_guest_extension)
