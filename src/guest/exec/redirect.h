/*
 * nvcc links NVIDIA's runtime statically by default, and that runtime needs private driver tables.
 * This makes each of its public functions jump to the same one in vgpu's runtime.
 */
#pragma once

/*
 * Call it before the executable's constructors. Where it cannot help it changes nothing and says
 * nothing: our libcuda explains, if the program goes on to use its own runtime.
 */
void redirect_static_runtime(void);
