foreach(variant software null)
  add_library(vgpu-${variant} SHARED driver/core/variant_${variant}.c)
  # nodelete: its threads outlive a dlclose.
  target_link_options(vgpu-${variant} PRIVATE
    "LINKER:-Bsymbolic,-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  set_target_properties(vgpu-${variant} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${VGPU_HOST_DIR}"
    LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endforeach()

# Compiles the sources once, as the target vgpu_softgpu_NAME, and links them into both devices.
function(vgpu_softgpu_part name)
  add_library(vgpu_softgpu_${name} OBJECT ${ARGN})
  target_link_libraries(vgpu_softgpu_${name}
    PUBLIC vgpu_base cuda_headers Threads::Threads ${CMAKE_DL_LIBS} m)
  target_link_libraries(vgpu-software PRIVATE vgpu_softgpu_${name})
  target_link_libraries(vgpu-null PRIVATE vgpu_softgpu_${name})
endfunction()

add_subdirectory(ptx)
add_subdirectory(driver)
add_subdirectory(nvml)

# The software side of each described library that has one.
foreach(library IN LISTS VGPU_LIBRARIES)
  file(GLOB has_side CONFIGURE_DEPENDS "${library}/CMakeLists.txt")
  if(has_side)
    add_subdirectory(${library})
  endif()
endforeach()
