add_library(scenes OBJECT scenes.c)
target_include_directories(scenes PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(scenes PUBLIC vgpu_protocol)

add_executable(play_scene play_scene.c)
target_link_libraries(play_scene PRIVATE scenes vgpu-cuda)
set_target_properties(play_scene PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
