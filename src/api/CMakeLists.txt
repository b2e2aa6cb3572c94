# For each described library LIB: vgpu_api_LIB has its tables, and vgpu_host_libraries has the
# worker's calls into all of them. vgpu_api_examples is for tests.
file(GLOB generators "${VGPU_GENERATORS}/*.py")

foreach(library IN LISTS VGPU_LIBRARIES)
  file(GLOB description CONFIGURE_DEPENDS "${library}/*")
  set(generated "${VGPU_GENERATED_DIR}/api/${library}")
  set(outputs described.h tables.c host.h host.c examples.c)
  list(TRANSFORM outputs PREPEND "${generated}/")
  add_custom_command(OUTPUT ${outputs}
    COMMAND Python3::Interpreter -B "${VGPU_GENERATORS}/library.py"
            "${CMAKE_CURRENT_SOURCE_DIR}/${library}" --compiler "${CMAKE_C_COMPILER}"
            --include "${VGPU_CUDA_ROOT}/include" --output "${generated}"
    DEPENDS ${description} ${generators}
    VERBATIM)
  add_library(vgpu_api_${library} STATIC "${generated}/tables.c")
  target_link_libraries(vgpu_api_${library} PUBLIC vgpu_protocol)
  list(APPEND callers "${generated}/host.c")
  list(APPEND examples "${generated}/examples.c")
  list(APPEND tables vgpu_api_${library})
endforeach()

list(TRANSFORM VGPU_LIBRARIES REPLACE ".+" "\\0_library" OUTPUT_VARIABLE names)
list(JOIN names ", " declared)
list(JOIN names ", &" listed)
file(CONFIGURE OUTPUT "${VGPU_GENERATED_DIR}/api/libraries.c" CONTENT [[
#include "host/worker/libraries/library.h"
extern struct library @declared@;
struct library *const libraries[] = {&@listed@, NULL};
]] @ONLY)
add_library(vgpu_host_libraries STATIC ${callers} "${VGPU_GENERATED_DIR}/api/libraries.c")
target_compile_options(vgpu_host_libraries PRIVATE -Wno-deprecated-declarations)
target_link_libraries(vgpu_host_libraries PUBLIC ${tables})

list(TRANSFORM VGPU_LIBRARIES REPLACE ".+" "*const \\0_examples[]" OUTPUT_VARIABLE declared)
list(JOIN declared ", " declared)
list(JOIN VGPU_LIBRARIES "_examples, " listed)
file(CONFIGURE OUTPUT "${VGPU_GENERATED_DIR}/api/examples.c" CONTENT [[
extern const union example @declared@;
const union example *const *const library_examples[] = {@listed@_examples};
]] @ONLY)
add_library(vgpu_api_examples STATIC EXCLUDE_FROM_ALL ${examples} "${VGPU_GENERATED_DIR}/api/examples.c")
target_link_libraries(vgpu_api_examples PUBLIC vgpu_host_libraries)
