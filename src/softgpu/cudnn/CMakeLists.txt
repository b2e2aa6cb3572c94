file(GLOB sources CONFIGURE_DEPENDS *.c)
vgpu_softgpu_part(cudnn ${sources})

# Only for its header: the library is loaded on first use.
pkg_check_modules(OPENBLAS REQUIRED openblas)
target_include_directories(vgpu_softgpu_cudnn SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIRS})
