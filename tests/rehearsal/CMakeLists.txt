# The stand-in for NVIDIA's kernel driver, and the program that runs a command over it.
add_library(stand_in_board STATIC stand_in/board.c)
target_link_libraries(stand_in_board PUBLIC vgpu_base)

file(GLOB sources CONFIGURE_DEPENDS stand_in/*.c)
list(FILTER sources EXCLUDE REGEX "/(board|nvml)\\.c$")
add_library(stand-in MODULE ${sources})
target_link_libraries(stand-in PRIVATE stand_in_board)
set_target_properties(stand-in PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY lib)

add_library(stand_in_nvml SHARED stand_in/nvml.c)
target_link_libraries(stand_in_nvml PRIVATE stand_in_board cuda_headers)
set_target_properties(stand_in_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY lib)

get_filename_component(cache "${VGPU_CUDA_ROOT}/../../.." ABSOLUTE)
add_executable(rehearse launcher/machine.c launcher/main.c "${PROJECT_SOURCE_DIR}/src/cli/child.c")
target_include_directories(rehearse PRIVATE .)
target_compile_definitions(rehearse PRIVATE
  CACHE_FOLDER="${cache}" TOOLKIT_FOLDER="${VGPU_CUDA_ROOT}/lib")
target_link_libraries(rehearse PRIVATE stand_in_board)
set_target_properties(rehearse PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${VGPU_BIN_DIR}")
add_dependencies(rehearse stand-in stand_in_nvml)

add_library(planted MODULE planted.c)
target_link_libraries(planted PRIVATE cuda_headers ${CMAKE_DL_LIBS})

add_subdirectory(calls)
