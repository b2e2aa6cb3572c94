vgpu_unit_test(protocol_wire SOURCES wire_test.c LIBRARIES vgpu_protocol)
vgpu_unit_test(protocol_span SOURCES span_test.c LIBRARIES vgpu_protocol)
