pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

add_executable(vgpu agent.c cdi.c child.c config.c environment.c machine.c main.c nvml_library.c
  pci_identity.c private_server.c run.c server.c wait.c)
target_link_libraries(vgpu PRIVATE vgpu_link_pci vgpu_link_stream vgpu_tenants PkgConfig::JANSSON)
target_link_libraries(vgpu PRIVATE cuda_headers ${CMAKE_DL_LIBS})
set_target_properties(vgpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${VGPU_BIN_DIR}")
add_subdirectory(doctor)
add_subdirectory(install)
add_subdirectory(smi)
add_subdirectory(tenant)
add_subdirectory(top)
# Last, as it reads what the others have added to vgpu.
add_subdirectory(portable)
