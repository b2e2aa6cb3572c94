vgpu_softgpu_part(cufft fourier.c plan.c transform.c)
