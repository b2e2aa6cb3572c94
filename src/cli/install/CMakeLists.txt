target_sources(vgpu PRIVATE command.c driver.c links.c record.c root.c service.c)
