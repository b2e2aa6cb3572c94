/* CUDA 12's header gives cufftXtSetJITCallback another name, which CUDA 13's library lacks. */
#include "forwarders.h"

#if VGPU_SONAME_MAJOR == 11
/* NOLINTBEGIN(bugprone-reserved-identifier): NVIDIA's name */
__attribute__((
    visibility("default"))) __typeof__(cufftXtSetJITCallback) __cufftXtSetJITCallback_12_7;

cufftResult __cufftXtSetJITCallback_12_7(cufftHandle plan, const char *name, const void *fatbin,
                                         size_t size, cufftXtCallbackType type, void **context)
{
    return cufftXtSetJITCallback(plan, name, fatbin, size, type, context);
}
/* NOLINTEND(bugprone-reserved-identifier) */
#endif
