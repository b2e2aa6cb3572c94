# Lets libraries that are built on a new glibc load on 2.28.

# vgpu_stand_in(TARGET PRIVATE|INTERFACE SONAME FUNCTION...)
# glibc 2.34 moved some functions into libc and gave them new versions. Linking against a stand-in
# for their old home makes the references unversioned, so they bind wherever the functions are.
# The stand-in exists only at link time.
function(vgpu_stand_in target scope soname)
  list(TRANSFORM ARGN REPLACE ".+" "void \\0(void) {}" OUTPUT_VARIABLE definitions)
  list(JOIN definitions "\n" text)
  set(stand_in "${CMAKE_CURRENT_BINARY_DIR}/${soname}")
  file(GENERATE OUTPUT "${stand_in}.c" CONTENT "${text}\n")
  add_custom_command(OUTPUT "${stand_in}"
    COMMAND "${CMAKE_C_COMPILER}" -shared -fPIC -w -nostdlib -Wl,-soname,${soname}
            -o "${stand_in}" "${stand_in}.c"
    DEPENDS "${stand_in}.c"
    VERBATIM)
  target_sources(${target} PRIVATE "${stand_in}")
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_DEPENDS "${stand_in}")
  target_link_options(${target} ${scope}
    "LINKER:SHELL:--push-state --no-as-needed \"${stand_in}\" --pop-state")
endfunction()

add_library(vgpu_old_libc STATIC renamed.c)
vgpu_stand_in(vgpu_old_libc INTERFACE libpthread.so.0
  pthread_create pthread_detach pthread_getspecific pthread_join pthread_key_create
  pthread_key_delete pthread_mutex_trylock pthread_mutexattr_destroy pthread_mutexattr_init
  pthread_mutexattr_settype pthread_once pthread_rwlock_destroy pthread_rwlock_init
  pthread_rwlock_rdlock pthread_rwlock_unlock pthread_rwlock_wrlock pthread_setname_np
  pthread_setspecific pthread_sigmask pthread_mutex_timedlock pthread_testcancel)
vgpu_stand_in(vgpu_old_libc INTERFACE libdl.so.2
  dladdr dladdr1 dlclose dlerror dlinfo dlopen dlsym dlvsym)

foreach(name IN ITEMS stat lstat fstat __isoc23_strtol __isoc23_strtoull)
  target_link_options(vgpu_old_libc INTERFACE "LINKER:--wrap=${name},--undefined=__wrap_${name}")
endforeach()
