file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c ../core/*.c)
vgpu_guest_library(vgpu-cuda API cuda SONAME libcuda.so.1
  TEXTS "${VGPU_CUDA_ROOT}/lib/libcudart.so.13" SOURCES ${sources})
target_link_libraries(vgpu-cuda PRIVATE vgpu_channel)
# Binding a function late can take a lock that a stopped thread holds (thread_freeze.h).
target_link_options(vgpu-cuda PRIVATE "LINKER:-z,now")
# A stack check reads the thread's own data, whose page may be away.
set_property(SOURCE registered/page_moves.c APPEND PROPERTY COMPILE_OPTIONS -fno-stack-protector)
# A sanitizer's locks too, and it would object to the neighbours of the program's object on a page.
set(while_frozen registered/thread_freeze.c registered/interrupted_syscalls.c
  registered/page_moves.c registered/fork_swaps.c)
if(VGPU_SANITIZE)
  set_property(SOURCE ${while_frozen} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=all)
endif()
vgpu_optimise_across_files(vgpu-cuda EXCEPT ${while_frozen} "${cancellation}")
