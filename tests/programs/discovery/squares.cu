// An ordinary CUDA program. Prints the sum that a kernel computes, or the first error.
#include <stdio.h>

enum {
    COUNT = 32
};

__device__ int offset;

__global__ void square(int *values)
{
    values[threadIdx.x] = threadIdx.x * threadIdx.x + offset;
}

// Allocated by a constructor, so the runtime has to work before main.
static struct Values {
    int *on_device;
    cudaError_t status;
    Values() : status(cudaMalloc(&on_device, COUNT * sizeof(int)))
    {
    }
} values;

static cudaError_t compute(int *results)
{
    const int one = 1;
    cudaError_t status = values.status;
    if (status == cudaSuccess)
        status = cudaMemcpyToSymbol(offset, &one, sizeof one);
    if (status != cudaSuccess)
        return status;
    square<<<1, COUNT>>>(values.on_device);
    status = cudaGetLastError();
    if (status != cudaSuccess)
        return status;
    return cudaMemcpy(results, values.on_device, COUNT * sizeof(int), cudaMemcpyDeviceToHost);
}

int main()
{
    int results[COUNT], sum = 0;
    cudaError_t status = compute(results);
    if (status != cudaSuccess) {
        puts(cudaGetErrorName(status));
        return 1;
    }
    for (int result : results)
        sum += result;
    printf("%d\n", sum);
    return 0;
}
