pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
add_library(vgpu_sandbox STATIC
  environment.c landlock.c libraries.c namespaces.c privileges.c sandbox.c syscalls.c view.c)
target_link_libraries(vgpu_sandbox PUBLIC vgpu_base PkgConfig::SECCOMP)
target_include_directories(vgpu_sandbox PRIVATE "${PROJECT_BINARY_DIR}")
