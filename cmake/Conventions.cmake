# Compiler settings and the build tree's layout, which is also the installed layout.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(VGPU_BIN_DIR "${PROJECT_BINARY_DIR}/bin")
set(VGPU_GUEST_DIR "${PROJECT_BINARY_DIR}/lib/vgpu/guest")
set(VGPU_HOST_DIR "${PROJECT_BINARY_DIR}/lib/vgpu/host")
set(VGPU_GENERATED_DIR "${PROJECT_BINARY_DIR}/generated")
set(VGPU_GENERATORS "${PROJECT_SOURCE_DIR}/src/generate")

# The described libraries, by the names of their folders.
file(GLOB VGPU_LIBRARIES CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/api/*/library.toml")
list(TRANSFORM VGPU_LIBRARIES REPLACE ".*/([^/]+)/library.toml" "\\1")

add_compile_definitions(_GNU_SOURCE VGPU_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla)
include_directories("${PROJECT_SOURCE_DIR}/src")

if(VGPU_WERROR)
  add_compile_options(-Werror)
endif()
if(VGPU_SANITIZE)
  add_compile_options(-fsanitize=${VGPU_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${VGPU_SANITIZE})
endif()
if(VGPU_SANITIZE STREQUAL thread)
  add_compile_options("-fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/tests/may_race.txt")
endif()
if(VGPU_SANITIZE MATCHES fuzzer)
  add_compile_options("-fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/unwatched.txt")
endif()

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE "${VGPU_CUDA_ROOT}/include")

# For a target in which each call passes through many small files. Only GCC's release build does
# it, as Clang would need another linker.
function(vgpu_optimise_across_files target)
  cmake_parse_arguments(ARG "" "" "EXCEPT" ${ARGN})
  if(CMAKE_BUILD_TYPE STREQUAL RelWithDebInfo AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    # CMake's own property adds a flag that clang-tidy refuses.
    target_compile_options(${target} PRIVATE -flto=auto)
    target_link_options(${target} PRIVATE -flto=auto)
    set_property(SOURCE ${ARG_EXCEPT} APPEND PROPERTY COMPILE_OPTIONS -fno-lto)
  endif()
endfunction()
