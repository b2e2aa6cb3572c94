target_sources(vgpu PRIVATE command.c fields.c nvidia_smi.c nvml.c summary.c)
target_link_libraries(vgpu PRIVATE cuda_headers ${CMAKE_DL_LIBS})

# "vgpu run" puts this folder on PATH.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/lib/vgpu/bin")
file(CREATE_LINK ../../../bin/vgpu "${PROJECT_BINARY_DIR}/lib/vgpu/bin/nvidia-smi" SYMBOLIC)
