add_library(vgpu-exec SHARED
  dlopen.c hooks.c inheritance.c next.c own_executable.c redirect.c scratch.c shell.c)
target_include_directories(vgpu-exec PRIVATE "${PROJECT_BINARY_DIR}")
target_link_libraries(vgpu-exec PRIVATE vgpu_old_libc)
# Bound at load, because a child of vfork must not enter the loader.
target_link_options(vgpu-exec PRIVATE "LINKER:-z,now" "LINKER:-z,nodelete")
set_target_properties(vgpu-exec PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${VGPU_GUEST_DIR}")
