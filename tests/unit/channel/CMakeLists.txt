vgpu_unit_test(channel_frames SOURCES frames_test.c LIBRARIES vgpu_channel)
vgpu_unit_test(channel_grant SOURCES grant_test.c LIBRARIES vgpu_channel)
vgpu_unit_test(channel_backoff SOURCES backoff_test.c LIBRARIES vgpu_channel)
