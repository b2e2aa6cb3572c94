add_library(pci_rig STATIC rig.c)
target_include_directories(pci_rig PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(pci_rig PUBLIC vgpu_link_pci PkgConfig::CMOCKA)

foreach(topic board device host slices)
  vgpu_unit_test(pci_${topic} SOURCES ${topic}_test.c LIBRARIES pci_rig)
endforeach()
