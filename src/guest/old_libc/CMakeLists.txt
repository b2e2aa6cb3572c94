# Lets libraries that are built on a new glibc load on 2.28.
#
# glibc 2.34 moved these functions into libc and gave them new versions. Linking against stand-ins
# for their old homes makes the references unversioned, so they bind wherever the functions are.
# The stand-ins exist only at link time.
set(libpthread.so.0 pthread_create pthread_detach pthread_key_create pthread_once
  pthread_setname_np pthread_setspecific pthread_sigmask)
set(libdl.so.2 dladdr dlerror dlopen dlsym dlvsym)

add_library(vgpu_old_libc STATIC renamed.c)
foreach(soname IN ITEMS libpthread.so.0 libdl.so.2)
  list(TRANSFORM ${soname} REPLACE ".+" "void \\0(void) {}" OUTPUT_VARIABLE definitions)
  list(JOIN definitions "\n" text)
  set(stand_in "${CMAKE_CURRENT_BINARY_DIR}/${soname}")
  file(GENERATE OUTPUT "${stand_in}.c" CONTENT "${text}\n")
  add_custom_command(OUTPUT "${stand_in}"
    COMMAND "${CMAKE_C_COMPILER}" -shared -fPIC -w -nostdlib -Wl,-soname,${soname}
            -o "${stand_in}" "${stand_in}.c"
    DEPENDS "${stand_in}.c"
    VERBATIM)
  target_sources(vgpu_old_libc PRIVATE "${stand_in}")
  target_link_options(vgpu_old_libc INTERFACE
    "LINKER:SHELL:--push-state --no-as-needed \"${stand_in}\" --pop-state")
endforeach()

foreach(name IN ITEMS stat lstat fstat __isoc23_strtol __isoc23_strtoull)
  target_link_options(vgpu_old_libc INTERFACE "LINKER:--wrap=${name},--undefined=__wrap_${name}")
endforeach()
