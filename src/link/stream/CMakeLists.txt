find_package(OpenSSL 3 REQUIRED)

add_library(vgpu_link_stream STATIC agent.c connection.c greeting.c key.c pump.c sockets.c tls.c)
target_link_libraries(vgpu_link_stream PUBLIC vgpu_channel PRIVATE OpenSSL::SSL)
