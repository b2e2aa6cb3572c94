foreach(part IN ITEMS key patience pump)
  vgpu_unit_test(link_stream_${part} SOURCES ${part}_test.c LIBRARIES vgpu_link_stream)
endforeach()
