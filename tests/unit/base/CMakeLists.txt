foreach(part IN ITEMS address fatbin histogram quantity range_map rows switches text visible)
  vgpu_unit_test(base_${part} SOURCES ${part}_test.c LIBRARIES vgpu_base)
endforeach()
