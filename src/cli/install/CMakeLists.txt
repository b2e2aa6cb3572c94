target_sources(vgpu PRIVATE command.c driver.c links.c own_preload.c record.c root.c service.c)
