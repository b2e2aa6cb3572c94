/* Code that a program loads itself. Handles and options are the driver's own. */
#include "guest/cudart/entry.h"

cudaError_t query_cudaLibraryLoadData(cudaLibrary_t *library, const void *code,
                                      enum cudaJitOption *jit_options, void **jit_values,
                                      unsigned jit_count, enum cudaLibraryOption *options,
                                      void **values, unsigned count)
{
    return from_driver(cuLibraryLoadData(library, code, (CUjit_option *)jit_options, jit_values,
                                         jit_count, (CUlibraryOption *)options, values, count));
}

cudaError_t query_cudaLibraryLoadFromFile(cudaLibrary_t *library, const char *path,
                                          enum cudaJitOption *jit_options, void **jit_values,
                                          unsigned jit_count, enum cudaLibraryOption *options,
                                          void **values, unsigned count)
{
    return from_driver(cuLibraryLoadFromFile(library, path, (CUjit_option *)jit_options, jit_values,
                                             jit_count, (CUlibraryOption *)options, values, count));
}

cudaError_t query_cudaLibraryUnload(cudaLibrary_t library)
{
    return from_driver(cuLibraryUnload(library));
}

cudaError_t query_cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library,
                                       const char *name)
{
    return from_driver(cuLibraryGetKernel(kernel, library, name));
}

cudaError_t api_cudaLibraryGetGlobal(void **pointer, size_t *size, cudaLibrary_t library,
                                     const char *name)
{
    return from_driver(cuLibraryGetGlobal((CUdeviceptr *)pointer, size, library, name));
}

cudaError_t query_cudaKernelSetAttributeForDevice(cudaKernel_t kernel,
                                                  enum cudaFuncAttribute attribute, int value,
                                                  int device)
{
    return from_driver(
        cuKernelSetAttribute((CUfunction_attribute)attribute, value, kernel, device));
}
