add_library(vgpu_base STATIC
  address.c buffer.c command_line.c descriptors.c error.c fatbin.c histogram.c namespaces.c
  paths.c quantity.c range_map.c remove_tree.c resident.c rows.c settings.c settings_file.c signals.c switches.c
  text.c thread.c unix_socket.c uuid.c visible.c)
target_link_libraries(vgpu_base PUBLIC Threads::Threads)

pkg_check_modules(UNPACKERS REQUIRED IMPORTED_TARGET libzstd liblz4)
add_library(vgpu_unpack STATIC unpack.c)
target_link_libraries(vgpu_unpack PUBLIC vgpu_base PkgConfig::UNPACKERS)

# The names of the described libraries, for nvidia_libraries.h.
file(GLOB descriptions CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/api/*/library.toml")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${descriptions} "${VGPU_GENERATORS}/catalogue.py")
execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "${Python3_EXECUTABLE}" -B
  "${VGPU_GENERATORS}/catalogue.py" "${VGPU_GENERATED_DIR}/catalogue.h" ${descriptions})
