vgpu_unit_test(channel_frames SOURCES frames_test.c LIBRARIES vgpu_channel)
