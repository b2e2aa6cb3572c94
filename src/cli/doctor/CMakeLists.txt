pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

target_sources(vgpu PRIVATE
  binary.c chain.c command.c confine.c contents.c device_probe.c findings.c host_libraries.c
  libraries.c loader.c ollama.c product_probe.c program.c running_ollama.c subprocess.c surroundings.c)
target_link_libraries(vgpu PRIVATE vgpu_protocol PkgConfig::LIBELF PkgConfig::SECCOMP ${CMAKE_DL_LIBS})
list(TRANSFORM VGPU_LIBRARIES PREPEND vgpu_api_ OUTPUT_VARIABLE descriptions)
target_link_libraries(vgpu PRIVATE ${descriptions})
