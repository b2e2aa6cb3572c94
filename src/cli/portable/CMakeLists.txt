# vgpu-portable is the vgpu command for the guest's tarball: the same objects, linked so that they
# need nothing but glibc, and so that 2.28 will do. Only "make package" builds it.
add_executable(vgpu-portable EXCLUDE_FROM_ALL old_symbols.c $<TARGET_OBJECTS:vgpu>)
add_dependencies(vgpu-portable vgpu)

# These come first, so the shared ones that vgpu names are then not needed.
set(archives -l:libssl.a -l:libcrypto.a -l:libsqlite3.a -l:libjansson.a -l:libseccomp.a)
# Debian 13's libelf.a lacks some of its own functions, so there the shared library stays.
include(CheckLibraryExists)
set(CMAKE_REQUIRED_LIBRARIES -l:libz.a -l:libzstd.a)
check_library_exists(:libelf.a elf_begin "" VGPU_STATIC_LIBELF)
if(VGPU_STATIC_LIBELF)
  list(APPEND archives -l:libelf.a)
endif()
get_target_property(libraries vgpu LINK_LIBRARIES)
vgpu_stand_in(vgpu-portable PRIVATE libanl.so.1 gai_cancel gai_error gai_suspend getaddrinfo_a)
target_link_libraries(vgpu-portable PRIVATE -Wl,--whole-archive ${archives} -Wl,--no-whole-archive
  -l:libz.a -l:libzstd.a vgpu_old_libc ${libraries} m)
target_link_options(vgpu-portable PRIVATE "LINKER:--as-needed,--exclude-libs=ALL,--gc-sections")

foreach(name IN ITEMS __libc_start_main closefrom exp log log2 mknod pow)
  target_link_options(vgpu-portable PRIVATE "LINKER:--wrap=${name}")
endforeach()
foreach(name IN ITEMS stat lstat fstat)
  target_link_options(vgpu-portable PRIVATE "LINKER:--defsym=${name}64=__wrap_${name}")
endforeach()
set_target_properties(vgpu-portable PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
