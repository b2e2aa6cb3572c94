target_sources(vgpu PRIVATE command.c report.c screen.c table.c)
