add_custom_target(fuzzers)
add_library(fuzz_support OBJECT fuzz.c)

# vgpu_fuzzer(NAME RUNS n ...) builds fuzz_NAME from NAME.c, with a test that tries n inputs.
#   PARTS_OF  a program or library whose objects it takes, apart from main.c's and cancellation.c's
#   WRAP      functions that it stands in for
# Without libFuzzer it is only compiled, which keeps it in step and lets clang-tidy see it.
function(vgpu_fuzzer name)
  cmake_parse_arguments(ARG "" "RUNS;PARTS_OF" "SOURCES;LIBRARIES;WRAP" ${ARGN})
  set(target fuzz_${name})
  if(NOT VGPU_SANITIZE MATCHES fuzzer)
    add_library(${target} OBJECT ${name}.c ${ARG_SOURCES})
  else()
    add_executable(${target} ${name}.c ${ARG_SOURCES})
    if(ARG_PARTS_OF)
      get_target_property(libraries ${ARG_PARTS_OF} LINK_LIBRARIES)
      list(REMOVE_ITEM libraries vgpu_old_libc)
      foreach(library IN LISTS libraries)
        # pkg-config's targets are known only in their own folder, but its variables are cached.
        if(library MATCHES "^PkgConfig::(.+)")
          set(library ${${CMAKE_MATCH_1}_LDFLAGS})
        endif()
        target_link_libraries(${target} PRIVATE ${library})
      endforeach()
      target_sources(${target} PRIVATE
        "$<FILTER:$<TARGET_OBJECTS:${ARG_PARTS_OF}>,EXCLUDE,/(main|cancellation).c>")
    endif()
    list(TRANSFORM ARG_WRAP PREPEND "LINKER:--wrap=")
    target_link_options(${target} PRIVATE -fsanitize=fuzzer ${ARG_WRAP})
    add_dependencies(fuzzers ${target})
    add_test(NAME ${target}
      COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run.sh" "$<TARGET_FILE:${target}>" runs ${ARG_RUNS})
    set_tests_properties(${target} PROPERTIES LABELS fuzz TIMEOUT 600)
  endif()
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(${target} PRIVATE fuzz_support ${ARG_LIBRARIES} vgpu_protocol)
endfunction()

find_package(OpenSSL 3 REQUIRED)
add_library(fuzz_scripts OBJECT child.c script.c)
target_compile_definitions(fuzz_scripts PRIVATE RECORDINGS="${CMAKE_CURRENT_BINARY_DIR}/scenes")

add_library(scenes OBJECT scenes.c)
target_include_directories(scenes PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(scenes PUBLIC vgpu_api_cublas vgpu_api_cudnn)

add_executable(play_scene play_scene.c)
target_link_libraries(play_scene PRIVATE scenes vgpu-cuda)
set_target_properties(play_scene PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

vgpu_fuzzer(fatbin RUNS 20000 SOURCES "${PROJECT_SOURCE_DIR}/src/softgpu/driver/code/image.c"
  LIBRARIES vgpu_unpack)
vgpu_fuzzer(ptx RUNS 3000 LIBRARIES vgpu_ptx)
vgpu_fuzzer(handshake RUNS 10000 LIBRARIES vgpu_link_stream)
vgpu_fuzzer(pci RUNS 1500 WRAP clock_gettime kill board_first_number LIBRARIES vgpu_link_pci)
vgpu_fuzzer(worker RUNS 400 PARTS_OF vgpu-worker WRAP _exit sched_yield
  backend_load channel_flush routine_run
  SOURCES described_seeds.c watched_driver.c watched_libraries.c
  LIBRARIES fuzz_scripts vgpu_api_examples)
vgpu_fuzzer(replies RUNS 300 PARTS_OF vgpu-cuda WRAP _exit sched_yield
  channel_flush grant_request
  LIBRARIES fuzz_scripts scenes)
vgpu_fuzzer(admin RUNS 5000 PARTS_OF vgpud
  SOURCES "${PROJECT_SOURCE_DIR}/src/cli/top/report.c" "${PROJECT_SOURCE_DIR}/src/cli/top/table.c")

if(TEST fuzz_ptx)
  set_tests_properties(fuzz_ptx PROPERTIES FIXTURES_REQUIRED ptx_seeds)
  # A worker looks for its device beside itself.
  add_dependencies(fuzz_worker vgpu-null)
  file(CREATE_LINK "${VGPU_HOST_DIR}/libvgpu-null.so" "${CMAKE_CURRENT_BINARY_DIR}/libvgpu-null.so"
    SYMBOLIC)
endif()
