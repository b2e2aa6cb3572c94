vgpu_softgpu_part(cusolver handle.c lapack.c routines.c work.c)
