pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# vgpu_unit_test(NAME SOURCES ... LIBRARIES ...) builds one cmocka program and labels it "unit".
function(vgpu_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 300)
  add_dependencies(unit_tests ${name})
endfunction()
add_custom_target(unit_tests)

# Every folder under unit/ that has a CMakeLists.txt mirrors a folder under src/.
file(GLOB_RECURSE suites CONFIGURE_DEPENDS unit/CMakeLists.txt api/CMakeLists.txt programs/CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder "${suite}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
add_subdirectory(vm)
add_subdirectory(fuzz)
add_subdirectory(rehearsal)
