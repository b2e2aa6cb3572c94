file(GLOB generators "${VGPU_GENERATORS}/*.py")

set(cancellation "${CMAKE_CURRENT_SOURCE_DIR}/cancellation.c")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${cancellation}")
file(STRINGS "${cancellation}" cancellation_points REGEX "^(OPEN_)?POINT")
list(TRANSFORM cancellation_points REPLACE "^[^,]+, ([a-z_]+),.*" "LINKER:--wrap=\\1")

# vgpu_guest_library(TARGET API name SONAME name [LIKE|TEXTS file] [HEADERS folder...] SOURCES ...)
# builds a drop-in library in the guest folder, with the links that programs look for.
# LIKE is NVIDIA's own, whose exports and error texts it copies. TEXTS gives it the texts alone.
# HEADERS come before CUDA 13's. An OLDER one leaves the name with no version to another.
# Programs look for a FOUND_IN_MAPS one in /proc/self/maps, so its real file has NVIDIA's name first.
function(vgpu_guest_library target)
  cmake_parse_arguments(ARG "OLDER;FOUND_IN_MAPS" "API;SONAME;LIKE;TEXTS" "HEADERS;SOURCES;DEPENDS" ${ARGN})
  set(generated "${CMAKE_CURRENT_BINARY_DIR}/${target}")
  add_custom_command(
    OUTPUT "${generated}/exports.c" "${generated}/implemented.h" "${generated}/forwarders.h"
           "${generated}/functions.txt"
    COMMAND Python3::Interpreter -B "${VGPU_GENERATORS}/exports.py" --api ${ARG_API}
            --soname ${ARG_SONAME} --compiler "${CMAKE_C_COMPILER}" --like ${ARG_LIKE}
            --include ${ARG_HEADERS} "${VGPU_CUDA_ROOT}/include" --output "${generated}"
            --texts ${ARG_TEXTS} --sources ${ARG_SOURCES}
    DEPENDS ${ARG_SOURCES} ${ARG_DEPENDS} ${generators}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)
  set_source_files_properties("${generated}/exports.c" PROPERTIES
    COMPILE_OPTIONS "-Wno-deprecated-declarations;-Wno-shadow;-g1")
  if(VGPU_SANITIZE)
    # Thousands of calls that only pass their arguments on, and would take most of the build's time.
    set_property(SOURCE "${generated}/exports.c" APPEND PROPERTY COMPILE_OPTIONS
      -O0 -fno-sanitize=all -Qunused-arguments)
  endif()

  # NVIDIA's runtime and libraries give each symbol their SONAME as its version.
  if(ARG_LIKE)
    set(node "${ARG_SONAME} ")
  endif()
  file(GENERATE OUTPUT "${generated}/exports.map"
    CONTENT "${node}{ global: cu*; __cu*; nvml*; local: *; };\n")

  add_library(${target} SHARED ${ARG_SOURCES} "${generated}/exports.c" "${cancellation}")
  target_include_directories(${target} PRIVATE "${generated}")
  target_include_directories(${target} SYSTEM BEFORE PRIVATE ${ARG_HEADERS})
  set_property(GLOBAL APPEND PROPERTY VGPU_GUEST_TARGETS ${target})
  set_property(GLOBAL APPEND PROPERTY VGPU_GUEST_EXPORTS "${generated}")
  target_link_libraries(${target} PRIVATE vgpu_old_libc vgpu_protocol)
  # Never unloaded: thread-exit and fork handlers, and a thread, may outlive a dlclose.
  target_link_options(${target} PRIVATE "LINKER:-soname,${ARG_SONAME}" "LINKER:-z,nodelete"
    "LINKER:--version-script,${generated}/exports.map" ${cancellation_points})
  set_target_properties(${target} PROPERTIES
    NO_SONAME ON LIBRARY_OUTPUT_DIRECTORY "${VGPU_GUEST_DIR}" BUILD_RPATH "$ORIGIN")

  string(REGEX REPLACE "\\.[0-9]+$" "" unversioned "${ARG_SONAME}")
  file(MAKE_DIRECTORY "${VGPU_GUEST_DIR}")
  if(ARG_FOUND_IN_MAPS)
    set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${ARG_SONAME} SUFFIX .vgpu)
    file(CREATE_LINK "${ARG_SONAME}.vgpu" "${VGPU_GUEST_DIR}/lib${target}.so" SYMBOLIC)
  endif()
  file(CREATE_LINK "lib${target}.so" "${VGPU_GUEST_DIR}/${ARG_SONAME}" SYMBOLIC)
  if(NOT ARG_OLDER)
    file(CREATE_LINK "lib${target}.so" "${VGPU_GUEST_DIR}/${unversioned}" SYMBOLIC)
  endif()
endfunction()

add_subdirectory(old_libc)
add_subdirectory(cuda)

add_library(vgpu_guest_extension STATIC accepted.c extension.c)
target_link_libraries(vgpu_guest_extension PUBLIC vgpu_protocol vgpu-cuda)

add_subdirectory(cudart)
add_subdirectory(nvml)
add_subdirectory(exec)

# Each described library, once for each of its sonames. The first is the newest, and is at hand.
foreach(library IN LISTS VGPU_LIBRARIES)
  set(folder "${PROJECT_SOURCE_DIR}/src/api/${library}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/library.toml")
  file(STRINGS "${folder}/library.toml" sonames REGEX "^sonames")
  string(REGEX MATCHALL "lib[^\"]+" sonames "${sonames}")
  list(GET sonames 0 newest)
  file(STRINGS "${folder}/library.toml" parts REGEX "^parts")
  string(REGEX MATCHALL "\"[a-z_]+\"" parts "${parts}")
  string(REPLACE "\"" "" parts "${parts}")
  file(GLOB sources CONFIGURE_DEPENDS "${library}/*.c" "${folder}/*.c")
  file(GLOB description CONFIGURE_DEPENDS "${folder}/*")
  set(older "")
  foreach(soname IN LISTS sonames)
    string(REGEX MATCH "[0-9]+$" major "${soname}")
    set(target vgpu-${library}${major})
    vgpu_guest_library(${target} ${older} API "${folder}" SONAME ${soname}
      LIKE "${VGPU_CUDA_ROOT}/lib/${newest}" SOURCES ${sources} DEPENDS ${description})
    target_compile_definitions(${target} PRIVATE VGPU_SONAME_MAJOR=${major})
    target_link_libraries(${target} PRIVATE vgpu_guest_extension vgpu_api_${library})
    foreach(part IN LISTS parts)
      string(REPLACE ".so." "_${part}.so." name "${soname}")
      file(CREATE_LINK "lib${target}.so" "${VGPU_GUEST_DIR}/${name}" SYMBOLIC)
    endforeach()
    set(older OLDER)
  endforeach()
endforeach()

get_property(targets GLOBAL PROPERTY VGPU_GUEST_TARGETS)
get_property(folders GLOBAL PROPERTY VGPU_GUEST_EXPORTS)
set(support "${VGPU_GUEST_DIR}/unsupported.txt" "${VGPU_GENERATED_DIR}/functions.md")
add_custom_command(OUTPUT ${support}
  COMMAND Python3::Interpreter -B "${VGPU_GENERATORS}/support.py" ${support} ${folders}
  DEPENDS ${targets} ${generators}
  VERBATIM)
add_custom_target(vgpu_support ALL DEPENDS ${support})
