pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd>=0.9.71)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(vgpud ${sources})
target_link_libraries(vgpud PRIVATE vgpu_sandbox vgpu_tenants vgpu_link_pci vgpu_link_stream)
target_link_libraries(vgpud PRIVATE PkgConfig::JANSSON PkgConfig::MICROHTTPD)
set_target_properties(vgpud PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${VGPU_BIN_DIR}")
add_dependencies(vgpud vgpu-worker vgpu-relay)
