/*
 * Built for CUDA 12, as a program. Built for CUDA 13, as a library that the program loads. Each
 * prints what its own runtime and cuBLAS say, and both use the same device memory.
 */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>

/* The same in both versions, whose headers would otherwise have to be fetched twice. */
int cublasGetProperty(int property, int *value);

static int describe(void)
{
    int runtime = 0, blas = 0;
    struct cudaDeviceProp device;
    if (cudaRuntimeGetVersion(&runtime) || cublasGetProperty(0, &blas) ||
        cudaGetDeviceProperties(&device, 0))
        return 1;
    printf("runtime %d, cuBLAS %d, capability %d.%d, %zu shared\n", runtime / 1000, blas,
           device.major, device.minor, device.sharedMemPerBlockOptin);
    return 0;
}

#if CUDART_VERSION >= 13000
__attribute__((visibility("default"))) int fill(void *memory);

int fill(void *memory)
{
    return describe() || cudaMemset(memory, 'x', 3);
}
#else
int main(int argc, char **argv)
{
    void *memory, *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    int (*fill)(void *) = library ? dlsym(library, "fill") : NULL;
    char text[4] = "";
    return !fill || describe() || cudaMalloc(&memory, 3) || fill(memory) ||
           cudaMemcpy(text, memory, 3, cudaMemcpyDeviceToHost) || puts(text) < 0;
}
#endif
