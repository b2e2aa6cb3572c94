/*
 * One tenant's steady load, for measuring how a device is shared. It runs until it is ended.
 *
 *   steady_load kernel|graph|blas SIZE GROUP PAUSE
 *
 * It submits GROUP pieces of work, waits for them, and rests for PAUSE microseconds. A piece is a
 * kernel that lasts SIZE microseconds, a graph of that kernel, or a product of square matrices with
 * SIZE rows. It prints "kernel BEGAN ENDED" for each kernel, by the device's clock, and then
 * "group BEGAN ENDED" by the monotonic clock, in nanoseconds.
 */
#include <cublas_v2.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"
#include "measure.h"

static unsigned size;
static uint64_t *times;
static cudaStream_t stream;
static cudaGraphExec_t graph;
static cublasHandle_t blas;

static void submit_kernel(void)
{
    launch_occupy(size, times, stream);
}

static void submit_graph(void)
{
    if (!graph) {
        cudaGraph_t captured;
        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
        submit_kernel();
        MUST(cudaStreamEndCapture(stream, &captured));
        MUST(cudaGraphInstantiate(&graph, captured, 0));
    }
    MUST(cudaGraphLaunch(graph, stream));
}

static void submit_product(void)
{
    static float *matrices;
    size_t elements = (size_t)size * size;
    if (!blas) {
        MUST(cublasCreate(&blas));
        MUST(cublasSetStream(blas, stream));
        float *zeros = calloc(elements, sizeof *zeros);
        MUST(cudaMalloc((void **)&matrices, 2 * elements * sizeof *matrices));
        MUST(cudaMemcpy(matrices, zeros, elements * sizeof *zeros, cudaMemcpyHostToDevice));
        free(zeros);
    }
    int n = (int)size;
    MUST(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &(float){1}, matrices, n, matrices, n,
                     &(float){0}, matrices + elements, n));
}

int main(int argc, char **argv)
{
    require(argc == 5, "the command line: kernel|graph|blas SIZE GROUP PAUSE");
    void (*submit)(void) = !strcmp(argv[1], "kernel")  ? submit_kernel
                           : !strcmp(argv[1], "graph") ? submit_graph
                           : !strcmp(argv[1], "blas")  ? submit_product
                                                       : NULL;
    size = strtoul(argv[2], NULL, 10);
    unsigned long group = strtoul(argv[3], NULL, 10);
    struct timespec pause = to_timespec(strtoul(argv[4], NULL, 10) * MICROSECOND);
    require(submit && size && group, "reading the command line");
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    MUST(cudaMallocHost((void **)&times, (1 + 2 * group) * sizeof *times));
    while (submit) {
        times[0] = 0;
        uint64_t began = clock_now();
        for (unsigned long i = 0; i < group; i++)
            submit();
        MUST(cudaStreamSynchronize(stream));
        uint64_t ended = clock_now();
        for (uint64_t i = 1; i < times[0]; i += 2)
            printf("kernel %" PRIu64 " %" PRIu64 "\n", times[i], times[i + 1]);
        printf("group %" PRIu64 " %" PRIu64 "\n", began, ended);
        MUST(fflush(stdout));
        if (pause.tv_sec || pause.tv_nsec)
            nanosleep(&pause, NULL);
    }
    return EXIT_FAILURE;
}
