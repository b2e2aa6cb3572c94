find_package(OpenSSL 3 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(vgpu_link_stream STATIC ${sources})
target_link_libraries(vgpu_link_stream PUBLIC vgpu_channel PRIVATE OpenSSL::SSL)
