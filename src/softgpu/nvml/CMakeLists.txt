vgpu_softgpu_part(nvml nvml.c)
