# Handlers and opcodes share signatures, and results must not depend on what the compiler fuses.
add_compile_options(-Wno-unused-parameter -ffp-contract=off -fno-math-errno -fno-strict-aliasing)

foreach(cpu IN ITEMS baseline avx2 avx512)
  add_library(vgpu_ptx_${cpu} OBJECT
    simd/access.c simd/float.c simd/integer.c simd/matrix.c simd/transfer.c simd/warp.c)
  # Unrolled vector code takes several times longer to build with full debugging information.
  target_compile_options(vgpu_ptx_${cpu} PRIVATE -g1 -fno-stack-protector)
endforeach()
target_compile_options(vgpu_ptx_avx2 PRIVATE -mavx2 -mfma -mf16c)
target_compile_options(vgpu_ptx_avx512 PRIVATE
  -mfma -mf16c -mavx512bw -mavx512dq -mavx512vl -mavx512vbmi -mavx512vnni)

add_library(vgpu_ptx STATIC
  types.c
  parse/declaration.c parse/lexer.c parse/module.c parse/names.c
  lower/async.c lower/bits.c lower/call.c lower/compare.c lower/control.c lower/convert.c
  lower/emit.c lower/float.c lower/function.c lower/integer.c lower/matrix.c lower/memory.c
  lower/operand.c lower/special.c lower/statement.c lower/symbol.c lower/warp.c
  compile/allocate.c compile/assemble.c compile/compile.c compile/copies.c compile/fuse.c
  compile/hoist.c compile/liveness.c compile/simplify.c
  path/affine.c path/control.c path/direct.c path/finish.c path/peephole.c path/schedule.c
  path/symbols.c path/walk.c
  run/control.c run/cpu.c run/executor.c run/held.c run/lanes.c run/meeting.c run/memory.c run/scalar.c
  run/services.c
  $<TARGET_OBJECTS:vgpu_ptx_baseline> $<TARGET_OBJECTS:vgpu_ptx_avx2>
  $<TARGET_OBJECTS:vgpu_ptx_avx512>)
target_link_libraries(vgpu_ptx PUBLIC vgpu_base Threads::Threads m)
