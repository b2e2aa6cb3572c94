# The installed tree is the build tree's bin/, lib/ and share/, whose parts find each other by
# relative path. tools/package.py divides it into packages.
foreach(unit IN ITEMS vgpud.service vgpu-agent.service)
  configure_file(packaging/systemd/${unit} lib/systemd/system/${unit} COPYONLY)
endforeach()
configure_file(packaging/systemd/vgpu-retry@.service lib/vgpu/systemd/vgpu-retry@.service COPYONLY)
configure_file(packaging/completion.sh share/bash-completion/completions/vgpu COPYONLY)
file(CREATE_LINK vgpu "${PROJECT_BINARY_DIR}/share/bash-completion/completions/vgpud" SYMBOLIC)

set(pages "${PROJECT_BINARY_DIR}/share/man/man1/vgpu.1" "${PROJECT_BINARY_DIR}/share/man/man8/vgpud.8")
add_custom_command(OUTPUT ${pages}
  COMMAND Python3::Interpreter -B "${VGPU_GENERATORS}/manual.py" "${VGPU_BIN_DIR}" ${pages}
  DEPENDS vgpu vgpud "${VGPU_GENERATORS}/manual.py"
  VERBATIM)
add_custom_target(vgpu_manual ALL DEPENDS ${pages})

foreach(program IN ITEMS vgpu vgpud vgpu-worker vgpu-relay)
  target_link_options(${program} PRIVATE "LINKER:-z,relro,-z,now")
endforeach()

# The builder's umask must not decide who can use vgpu.
set(for_all OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
set(runnable ${for_all} OWNER_EXECUTE GROUP_EXECUTE WORLD_EXECUTE)
install(DIRECTORY "${VGPU_BIN_DIR}/" DESTINATION bin FILE_PERMISSIONS ${runnable}
  PATTERN rehearse EXCLUDE)
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/" DESTINATION lib
  REGEX "/host/vgpu-[a-z]+$" PERMISSIONS ${runnable})
install(DIRECTORY "${PROJECT_BINARY_DIR}/share/" DESTINATION share)
install(FILES CHANGELOG.md LICENSE README.md DESTINATION share/doc/vgpu)
install(DIRECTORY docs/ DESTINATION share/doc/vgpu/docs)
install(DIRECTORY src/kmod/ DESTINATION src/vgpu-guest-${PROJECT_VERSION} PATTERN ".*" EXCLUDE)
