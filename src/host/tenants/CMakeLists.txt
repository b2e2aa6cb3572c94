pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)

add_library(vgpu_tenants STATIC database.c gpus.c limits.c state.c store.c)
target_link_libraries(vgpu_tenants PUBLIC vgpu_link_stream PRIVATE PkgConfig::SQLITE)
