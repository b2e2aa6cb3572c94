vgpu_softgpu_part(cublaslt algorithms.c descriptors.c epilogue.c layout.c matmul.c transform.c)
set_source_files_properties(epilogue.c layout.c PROPERTIES COMPILE_OPTIONS -O3)
