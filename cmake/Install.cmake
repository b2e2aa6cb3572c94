# The installed tree is the build tree's bin/ and lib/, whose parts find each other by relative path.
install(DIRECTORY "${VGPU_BIN_DIR}" "${PROJECT_BINARY_DIR}/lib" DESTINATION . USE_SOURCE_PERMISSIONS)
install(FILES LICENSE README.md DESTINATION share/doc/vgpu)
install(DIRECTORY docs/ DESTINATION share/doc/vgpu/docs)
install(DIRECTORY src/kmod/ DESTINATION src/vgpu-guest-${PROJECT_VERSION})
