# Stands in for libcuda.so.1, with the software device behind it.
add_library(trespasser MODULE trespasser.c pageable.c partitioned.c stubborn.c)
target_link_libraries(trespasser PRIVATE "-Wl,--no-as-needed" vgpu-software ${CMAKE_DL_LIBS}
  Threads::Threads cuda_headers)
set_target_properties(trespasser PROPERTIES
  SKIP_BUILD_RPATH ON LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
