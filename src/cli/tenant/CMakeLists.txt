target_sources(vgpu PRIVATE command.c listing.c request.c)
