#include "fixture.h"

#include <string.h>

cudaStream_t stream, other_stream;
cudaEvent_t event;
uint32_t *words, *pinned;
struct gate gate;

int set_up(void **state)
{
    (void)state;
    gate.reached = gate.open = gate.gave_way = false;
    assert_ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    assert_ok(cudaStreamCreateWithFlags(&other_stream, cudaStreamNonBlocking));
    assert_ok(cudaEventCreate(&event));
    assert_ok(cudaMallocHost((void **)&pinned, WORD_COUNT * sizeof *pinned));
    memset(pinned, 0, WORD_COUNT * sizeof *pinned);
    words = device_alloc(WORD_COUNT * sizeof *words);
    assert_ok(cudaMemset(words, 0, WORD_COUNT * sizeof *words));
    /* Loading a kernel may wait for the whole device, which must not happen behind a gate. */
    launch_add(words, 0, 1, 1, NULL);
    assert_ok(cudaDeviceSynchronize());
    return 0;
}

int tear_down(void **state)
{
    (void)state;
    gate.open = true;
    cudaError_t unnoticed = cudaGetLastError();
    assert_ok(cudaDeviceSynchronize());
    assert_ok(cudaStreamDestroy(stream));
    assert_ok(cudaStreamDestroy(other_stream));
    assert_ok(cudaEventDestroy(event));
    assert_ok(cudaFreeHost(pinned));
    device_free(words);
    assert_ok(unnoticed);
    return 0;
}

void *device_alloc(size_t size)
{
    void *memory;
    assert_ok(cudaMalloc(&memory, size));
    return memory;
}

void device_free(void *memory)
{
    assert_ok(cudaFree(memory));
}

/* An upload from pageable memory may return before its bytes have arrived. */
void device_write(void *to, const void *from, size_t size)
{
    assert_ok(cudaMemcpy(to, from, size, cudaMemcpyHostToDevice));
    assert_ok(cudaStreamSynchronize(NULL));
}

void device_read(void *to, const void *from, size_t size)
{
    assert_ok(cudaMemcpy(to, from, size, cudaMemcpyDeviceToHost));
}

int device_attribute(enum cudaDeviceAttr attribute)
{
    int value;
    assert_ok(cudaDeviceGetAttribute(&value, attribute, 0));
    return value;
}

cudaError_t launch(const void *kernel, unsigned threads, void **arguments, size_t shared_bytes)
{
    return cudaLaunchKernel(kernel, (dim3){1, 1, 1}, (dim3){threads, 1, 1}, arguments, shared_bytes,
                            NULL);
}

void link_streams(cudaStream_t from, cudaStream_t to)
{
    assert_ok(cudaEventRecord(event, from));
    assert_ok(cudaStreamWaitEvent(to, event, 0));
}

void assert_runs_in_order(cudaStream_t first, cudaStream_t second)
{
    assert_ok(cudaLaunchHostFunc(first, stall, NULL));
    assert_ok(cudaMemsetAsync(words, 1, 4, first));
    assert_ok(cudaMemsetAsync(words, 2, 4, second));
    assert_ok(cudaDeviceSynchronize());
    assert_int_equal(device_word(words), 0x02020202);
}

cudaGraphExec_t finish_capture(cudaStream_t origin)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    assert_ok(cudaStreamEndCapture(origin, &graph));
    assert_ok(cudaGraphInstantiate(&executable, graph, 0));
    assert_ok(cudaGraphDestroy(graph));
    return executable;
}

void run_graph(cudaGraphExec_t executable)
{
    assert_ok(cudaGraphLaunch(executable, stream));
    assert_ok(cudaStreamSynchronize(stream));
}
