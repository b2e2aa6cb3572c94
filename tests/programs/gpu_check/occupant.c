/*
 * A tenant's program that takes some of the GPU, and prints what came of it.
 *
 *   occupant memory MIB      prints "STATUS of TOTAL MiB". It then holds the memory for as long as
 *                            it has the GPU, and prints "lost: STATUS".
 *   occupant time MS         prints the device's compute capability, runs one kernel of that
 *                            length, and prints "STATUS".
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "kernels.h"

static void hold_memory(size_t size)
{
    void *memory;
    size_t unused, total = 0;
    cudaError_t status = cudaMemGetInfo(&unused, &total);
    if (status == cudaSuccess)
        status = cudaMalloc(&memory, size);
    printf("%s of %zu MiB\n", cudaGetErrorName(status), (size_t)(total / MIB));
    if (status != cudaSuccess)
        return;
    while ((status = cudaMemGetInfo(&unused, &total)) == cudaSuccess)
        usleep(100000);
    printf("lost: %s\n", cudaGetErrorName(status));
}

static void run_kernel(uint32_t milliseconds)
{
    struct cudaDeviceProp device;
    if (cudaGetDeviceProperties(&device, 0) == cudaSuccess)
        printf("compute capability %d.%d\n", device.major, device.minor);
    uint64_t *times;
    cudaError_t status = cudaMallocHost((void **)&times, 3 * sizeof *times);
    if (status == cudaSuccess) {
        times[0] = 0;
        launch_occupy(milliseconds * 1000, times, NULL);
        status = cudaGetLastError();
    }
    puts(cudaGetErrorName(status == cudaSuccess ? cudaDeviceSynchronize() : status));
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    unsigned long amount = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    if (amount && !strcmp(argv[1], "memory")) {
        hold_memory(amount * MIB);
    } else if (amount && !strcmp(argv[1], "time")) {
        run_kernel(amount);
    } else {
        fputs("usage: occupant memory MIB | time MS\n", stderr);
        return 2;
    }
    return EXIT_SUCCESS;
}
