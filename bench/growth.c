/* Whole jobs whose size --scale multiplies, each timed from its first call, and their memory. */
#include <cublas_v2.h>
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"
#include "measure.h"

enum {
    ALLOCATIONS = 2000,
    KERNELS = 500,
    GRAPH_NODES = 2000,
    THREADS = 50,
    SYNCS = 100,
};

static double most_private;

static double private_mebibytes(void)
{
    static const char label[] = "RssAnon:";
    FILE *status = fopen("/proc/self/status", "r");
    require(status, "opening /proc/self/status");
    char line[256] = "";
    while (strncmp(line, label, strlen(label)) != 0)
        require(fgets(line, sizeof line, status), "reading /proc/self/status");
    fclose(status);
    return strtod(line + strlen(label), NULL) / KIB;
}

/* Each job calls this while it holds the most objects. */
static void note_private_memory(void)
{
    double now = private_mebibytes();
    most_private = now > most_private ? now : most_private;
}

static uint32_t *new_counter(void)
{
    uint32_t *counter;
    MUST(cudaMalloc((void **)&counter, sizeof *counter));
    MUST(cudaMemset(counter, 0, sizeof *counter));
    MUST(cudaDeviceSynchronize());
    return counter;
}

static void finish_counter(uint32_t *counter, uint32_t expected)
{
    uint32_t count;
    MUST(cudaMemcpy(&count, counter, sizeof count, cudaMemcpyDeviceToHost));
    require(count == expected || !kernels_run(), "the count of the kernels that ran");
    MUST(cudaFree(counter));
}

/* Every other block is freed first, and larger ones then have to be placed among the holes. */
static void allocate(void)
{
    size_t count = (size_t)ALLOCATIONS * scale;
    void **blocks = calloc(count, sizeof *blocks);
    require(blocks, "allocating a list");
    for (size_t i = 0; i < count; i++)
        MUST(cudaMalloc(&blocks[i], 256));
    for (size_t i = 0; i < count; i += 2)
        MUST(cudaFree(blocks[i]));
    for (size_t i = 0; i < count; i += 2)
        MUST(cudaMalloc(&blocks[i], 1024));
    note_private_memory();
    for (size_t i = 0; i < count; i++)
        MUST(cudaFree(blocks[i]));
    free(blocks);
}

/*
 * Half of the first blocks are freed: some become idle, and the rest stay pending in a stream that
 * is never synchronised. None of them can serve the larger ones that follow.
 */
static void allocate_from_pool(void)
{
    size_t count = (size_t)ALLOCATIONS * scale;
    void **blocks = calloc(count, sizeof *blocks);
    require(blocks, "allocating a list");
    cudaStream_t streams[2];
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        MUST(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
    for (size_t i = 0; i < count; i++)
        MUST(cudaMallocAsync(&blocks[i], 256, streams[i / 2 % 2]));
    for (size_t i = 0; i < count; i += 2)
        MUST(cudaFreeAsync(blocks[i], streams[i / 2 % 2]));
    for (size_t i = 0; i < count; i += 2) {
        MUST(cudaStreamSynchronize(streams[0]));
        MUST(cudaMallocAsync(&blocks[i], 1024, streams[0]));
    }
    note_private_memory();
    MUST(cudaDeviceSynchronize());
    for (size_t i = 0; i < count; i++)
        MUST(cudaFreeAsync(blocks[i], streams[0]));
    MUST(cudaDeviceSynchronize());
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        MUST(cudaStreamDestroy(streams[i]));
    free(blocks);
}

static char *module_text(unsigned kernels)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    require(file, "making room for a module");
    fputs(".version 7.0\n.target sm_75\n.address_size 64\n", file);
    for (unsigned i = 0; i < kernels; i++)
        fprintf(file,
                ".visible .entry count%u(.param .u64 counter) {\n"
                ".reg .u64 %%at;\n.reg .u32 %%n;\nld.param.u64 %%at, [counter];\n"
                "ld.u32 %%n, [%%at];\nadd.u32 %%n, %%n, 1;\nst.u32 [%%at], %%n;\nret;\n}\n",
                i);
    MUST(fclose(file));
    return text;
}

static void launch_each_kernel(void)
{
    unsigned count = KERNELS * scale;
    uint32_t *counter = new_counter();
    char *text = module_text(count);
    CUmodule module;
    MUST(cuModuleLoadData(&module, text));
    free(text);
    for (unsigned i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "count%u", i);
        CUfunction function;
        MUST(cuModuleGetFunction(&function, module, name));
        MUST(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&counter}, NULL));
    }
    finish_counter(counter, count);
    note_private_memory();
    MUST(cuModuleUnload(module));
}

/* Every tenth node is an upload of its own, from memory that the driver has not allocated. */
static cudaGraph_t capture(cudaStream_t stream, uint32_t *counter, const uint8_t *bytes, void *sink)
{
    cudaGraph_t graph;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    for (unsigned i = 0; i < GRAPH_NODES * scale; i++) {
        if (i % 10)
            launch_add(counter, 1, stream);
        else
            MUST(cudaMemcpyAsync(sink, bytes + i, 1, cudaMemcpyHostToDevice, stream));
    }
    MUST(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void run_graph(void)
{
    unsigned count = GRAPH_NODES * scale;
    uint32_t *counter = new_counter(), *sink = new_counter();
    uint8_t *bytes = patterned(count);
    MUST(cudaHostRegister(bytes, count, 0));
    cudaStream_t stream;
    cudaGraphExec_t executable;
    MUST(cudaStreamCreate(&stream));
    cudaGraph_t graph = capture(stream, counter, bytes, sink);
    MUST(cudaGraphInstantiate(&executable, graph, 0));
    MUST(cudaGraphLaunch(executable, stream));
    finish_counter(counter, count - count / 10);
    finish_counter(sink, bytes[count - 10]);
    note_private_memory();
    MUST(cudaGraphExecDestroy(executable));
    MUST(cudaGraphDestroy(graph));
    MUST(cudaStreamDestroy(stream));
    MUST(cudaHostUnregister(bytes));
    free(bytes);
}

static void copy_both_ways(size_t size)
{
    uint8_t *host = patterned(size), last = host[size - 1];
    void *device;
    MUST(cudaMalloc(&device, size));
    MUST(cudaMemcpy(device, host, size, cudaMemcpyHostToDevice));
    host[size - 1] = ~last;
    MUST(cudaMemcpy(host, device, size, cudaMemcpyDeviceToHost));
    require(host[size - 1] == last, "the comparison of what was copied");
    MUST(cudaFree(device));
    free(host);
    note_private_memory();
}

static void copy_bytes(void)
{
    copy_both_ways(BULK_SIZE / 2 * scale);
}

static pthread_barrier_t all_started;

static void *launch_and_sync(void *counter)
{
    cudaStream_t stream;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    pthread_barrier_wait(&all_started);
    for (unsigned i = 0; i < SYNCS; i++) {
        launch_add(counter, 1, stream);
        MUST(cudaStreamSynchronize(stream));
    }
    MUST(cudaStreamDestroy(stream));
    return NULL;
}

static void sync_in_many_threads(void)
{
    unsigned count = THREADS * scale;
    struct {
        pthread_t id;
        uint32_t *counter;
    } *threads = calloc(count, sizeof *threads);
    require(threads, "allocating a list");
    MUST(pthread_barrier_init(&all_started, NULL, count));
    for (unsigned i = 0; i < count; i++) {
        threads[i].counter = new_counter();
        MUST(pthread_create(&threads[i].id, NULL, launch_and_sync, threads[i].counter));
    }
    for (unsigned i = 0; i < count; i++)
        MUST(pthread_join(threads[i].id, NULL));
    for (unsigned i = 0; i < count; i++)
        finish_counter(threads[i].counter, SYNCS);
    free(threads);
}

static void time_job(const char *name, void (*job)(void))
{
    uint64_t started = clock_now();
    job();
    report_value(name, (double)(clock_now() - started) / MILLISECOND, "ms");
}

static void measure_allocations(const char *name)
{
    time_job(name, allocate);
}

static void measure_pool_allocations(const char *name)
{
    time_job(name, allocate_from_pool);
}

static void measure_kernels(const char *name)
{
    time_job(name, launch_each_kernel);
}

static void measure_graph_nodes(const char *name)
{
    time_job(name, run_graph);
}

static void measure_waiting_threads(const char *name)
{
    time_job(name, sync_in_many_threads);
}

static void measure_bytes(const char *name)
{
    time_job(name, copy_bytes);
}

/* All of the process's private memory at its most, over every job and with cuBLAS open. */
static void measure_private_memory(const char *name)
{
    cublasHandle_t blas;
    MUST(cublasCreate(&blas));
    allocate();
    launch_each_kernel();
    run_graph();
    copy_both_ways(BULK_SIZE);
    report_value(name, most_private, "MiB");
    MUST(cublasDestroy(blas));
}

int main(int argc, char **argv)
{
    static const struct measurement all[] = {
        {"allocations", measure_allocations},
        {"pool-allocations", measure_pool_allocations},
        {"kernels", measure_kernels},
        {"graph-nodes", measure_graph_nodes},
        {"bytes", measure_bytes},
        {"waiting-threads", measure_waiting_threads},
        {"private-memory", measure_private_memory},
    };
    return measure_main(argc, argv, all, COUNT_OF(all));
}
