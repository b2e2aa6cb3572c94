set(outputs messages.h remote.h handlers.h commands.c)
list(TRANSFORM outputs PREPEND "${VGPU_GENERATED_DIR}/")
add_custom_command(OUTPUT ${outputs}
  COMMAND Python3::Interpreter -B "${VGPU_GENERATORS}/protocol.py"
          "${CMAKE_CURRENT_SOURCE_DIR}/vgpu.schema" "${VGPU_GENERATED_DIR}"
  DEPENDS vgpu.schema "${VGPU_GENERATORS}/protocol.py" "${VGPU_GENERATORS}/schema.py"
  VERBATIM)
add_custom_target(vgpu_protocol_sources DEPENDS ${outputs})

add_library(vgpu_protocol INTERFACE)
add_dependencies(vgpu_protocol vgpu_protocol_sources)
target_include_directories(vgpu_protocol INTERFACE "${PROJECT_BINARY_DIR}")
target_link_libraries(vgpu_protocol INTERFACE vgpu_base cuda_headers)
