/* While a host function holds one stream, a program's other work goes on. */
#include <cuda.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "fixture.h"
#include "sample_ptx.h"

enum {
    SIZE = 5 * MEBIBYTE,
    PAGE = 4096,
};

enum kind {
    PINNED,
    REGISTERED,
    PAGEABLE,
    KINDS
};

static uint8_t *host[KINDS], *device, *expected;

static int set_up_memory(void **state)
{
    set_up(state);
    assert_ok(cudaMallocHost((void **)&host[PINNED], 2 * SIZE));
    host[REGISTERED] = aligned_alloc(PAGE, 2 * SIZE);
    assert_ok(cudaHostRegister(host[REGISTERED], 2 * SIZE, 0));
    host[PAGEABLE] = malloc(2 * SIZE);
    device = device_alloc(SIZE);
    expected = NULL;
    return 0;
}

static int tear_down_memory(void **state)
{
    tear_down(state);
    assert_ok(cudaFreeHost(host[PINNED]));
    assert_ok(cudaHostUnregister(host[REGISTERED]));
    free(host[REGISTERED]);
    free(host[PAGEABLE]);
    device_free(device);
    free(expected);
    return 0;
}

#define MEMORY_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_memory, tear_down_memory)

/* With a launch behind the host function, which a scheduler would see as unfinished work. */
static void hold(cudaStream_t held)
{
    assert_ok(cudaLaunchHostFunc(held, gate_hold, &gate));
    launch_add(words, 0, 1, 1, held);
    gate_await_arrival(&gate);
}

/* Puts new bytes in the memory's first half, and clears the second. */
static void refill(uint8_t *memory)
{
    static unsigned seed;
    free(expected);
    expected = pattern(SIZE, ++seed);
    memcpy(memory, expected, SIZE);
    memset(memory + SIZE, 0, SIZE);
}

/* From the first half to the second. The fill keeps the upload from being made at once. */
static void queue_round_trip(uint8_t *memory, size_t size, cudaStream_t on)
{
    assert_ok(cudaMemsetAsync(device, 0, size, on));
    assert_ok(cudaMemcpyAsync(device, memory, size, cudaMemcpyHostToDevice, on));
    assert_ok(cudaMemcpyAsync(memory + SIZE, device, size, cudaMemcpyDeviceToHost, on));
}

static void assert_arrived(const uint8_t *memory, size_t size, cudaStream_t on)
{
    assert_ok(cudaStreamSynchronize(on));
    assert_false(gate.gave_way);
    assert_ok(memcmp(memory + SIZE, expected, size));
}

static void copies_of_every_kind_of_memory_go_on(void **state)
{
    (void)state;
    const size_t sizes[] = {100, SIZE};
    hold(stream);
    for (int kind = 0; kind < KINDS; kind++) {
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
            refill(host[kind]);
            queue_round_trip(host[kind], sizes[i], other_stream);
            assert_arrived(host[kind], sizes[i], other_stream);
        }
    }
    gate_open(&gate);
}

static cudaGraphExec_t capture_round_trip(uint8_t *memory, size_t size)
{
    assert_ok(cudaStreamBeginCapture(other_stream, cudaStreamCaptureModeRelaxed));
    queue_round_trip(memory, size, other_stream);
    return finish_capture(other_stream);
}

static void captured_copies_go_on(void **state)
{
    (void)state;
    hold(stream);
    for (int kind = 0; kind < KINDS; kind++) {
        cudaGraphExec_t executable = capture_round_trip(host[kind], PAGE);
        for (int i = 0; i < 3; i++) {
            refill(host[kind]);
            assert_ok(cudaGraphLaunch(executable, other_stream));
            assert_arrived(host[kind], PAGE, other_stream);
        }
        assert_ok(cudaGraphExecDestroy(executable));
    }
    gate_open(&gate);
}

static void a_captured_copy_within_the_host_goes_on(void **state)
{
    (void)state;
    uint8_t *memory = host[REGISTERED];
    assert_ok(cudaStreamBeginCapture(other_stream, cudaStreamCaptureModeRelaxed));
    assert_ok(cudaMemcpyAsync(memory + SIZE, memory, PAGE, cudaMemcpyHostToHost, other_stream));
    cudaGraphExec_t executable = finish_capture(other_stream);
    hold(stream);
    refill(memory);
    assert_ok(cudaGraphLaunch(executable, other_stream));
    assert_arrived(memory, PAGE, other_stream);
    gate_open(&gate);
    assert_ok(cudaGraphExecDestroy(executable));
}

static void graphs_that_upload_the_same_memory_run_side_by_side(void **state)
{
    (void)state;
    cudaStream_t streams[] = {stream, other_stream};
    cudaGraphExec_t executables[2];
    refill(host[REGISTERED]);
    for (size_t i = 0; i < 2; i++) {
        assert_ok(cudaStreamBeginCapture(streams[i], cudaStreamCaptureModeRelaxed));
        assert_ok(cudaMemcpyAsync(device + i * PAGE, host[REGISTERED], PAGE, cudaMemcpyHostToDevice,
                                  streams[i]));
        executables[i] = finish_capture(streams[i]);
    }
    for (size_t i = 0; i < 200; i++)
        assert_ok(cudaGraphLaunch(executables[i % 2], streams[i % 2]));
    assert_ok(cudaDeviceSynchronize());
    for (size_t i = 0; i < 2; i++) {
        device_read(host[PAGEABLE], device + i * PAGE, PAGE);
        assert_memory_equal(host[PAGEABLE], expected, PAGE);
        assert_ok(cudaGraphExecDestroy(executables[i]));
    }
}

static void work_for_the_held_stream_is_queued_and_waits_there(void **state)
{
    (void)state;
    uint8_t *memory = host[REGISTERED];
    refill(memory);
    hold(stream);
    assert_ok(cudaMemsetAsync(memory, 7, PAGE, stream));
    queue_round_trip(memory, SIZE, stream);
    assert_ok(cudaMemcpyAsync(pinned, words, 4, cudaMemcpyDeviceToHost, other_stream));
    assert_ok(cudaStreamSynchronize(other_stream));
    assert_memory_equal(memory, expected, PAGE);
    gate_open(&gate);
    memset(expected, 7, PAGE);
    assert_arrived(memory, SIZE, stream);
}

static void allocations_go_on(void **state)
{
    (void)state;
    void *plain, *ordered, *locked;
    hold(stream);
    assert_ok(cudaMalloc(&plain, 8 * MEBIBYTE));
    assert_ok(cudaMallocHost(&locked, MEBIBYTE));
    assert_ok(cudaMallocAsync(&ordered, 8 * MEBIBYTE, other_stream));
    assert_ok(cudaFreeAsync(ordered, other_stream));
    assert_ok(cudaStreamSynchronize(other_stream));
    gate_open(&gate);
    assert_ok(cudaFree(plain));
    assert_ok(cudaFreeHost(locked));
}

static void any_amount_of_other_work_goes_on(void **state)
{
    (void)state;
    hold(stream);
    for (int i = 0; i < 34000; i++)
        assert_ok(cudaMemsetAsync(words + 1, 1, 4, other_stream));
    assert_ok(cudaStreamSynchronize(other_stream));
    gate_open(&gate);
}

struct waiter {
    int (*wait)(void);
    CUcontext context;
    int status;
};

static void *run_waiter(void *argument)
{
    struct waiter *waiter = argument;
    waiter->status = cuCtxSetCurrent(waiter->context) || waiter->wait();
    /* It must have waited. */
    waiter->status |= !gate.open;
    return NULL;
}

/* The streams are blocking ones, which any work in the legacy stream would tie together. */
static void assert_waits_alone(int (*wait)(void))
{
    cudaStream_t held, free_to_run;
    assert_ok(cudaStreamCreate(&held));
    assert_ok(cudaStreamCreate(&free_to_run));
    assert_ok(cudaMemsetAsync(words, 0, 4, NULL));
    hold(held);
    pthread_t thread;
    static struct waiter waiter;
    waiter.wait = wait;
    assert_ok(cuCtxGetCurrent(&waiter.context));
    assert_ok(pthread_create(&thread, NULL, run_waiter, &waiter));
    stall(NULL);
    assert_ok(cudaMemsetAsync(words + 1, 1, 4, free_to_run));
    assert_ok(cudaStreamSynchronize(free_to_run));
    gate_open(&gate);
    assert_ok(pthread_join(thread, NULL));
    assert_ok(waiter.status);
    assert_ok(cudaStreamDestroy(held));
    assert_ok(cudaStreamDestroy(free_to_run));
}

static int synchronize_legacy_stream(void)
{
    return cudaStreamSynchronize(cudaStreamLegacy);
}

static void a_sync_of_the_legacy_stream_holds_up_only_its_thread(void **state)
{
    (void)state;
    assert_waits_alone(synchronize_legacy_stream);
}

static int synchronize_device(void)
{
    return cudaDeviceSynchronize();
}

static void a_sync_of_the_device_holds_up_only_its_thread(void **state)
{
    (void)state;
    assert_waits_alone(synchronize_device);
}

static CUmodule module;

static int unload_module(void)
{
    return cuModuleUnload(module);
}

static void unloading_a_module_holds_up_only_its_thread(void **state)
{
    (void)state;
    assert_ok(cuModuleLoadData(&module, sample_ptx));
    assert_waits_alone(unload_module);
}

static void a_sync_of_the_legacy_stream_waits_for_a_destroyed_stream(void **state)
{
    (void)state;
    cudaStream_t brief;
    atomic_int calls = 0;
    assert_ok(cudaStreamCreate(&brief));
    assert_ok(cudaLaunchHostFunc(brief, stall, NULL));
    assert_ok(cudaLaunchHostFunc(brief, count_call, &calls));
    assert_ok(cudaStreamDestroy(brief));
    assert_ok(cudaStreamSynchronize(cudaStreamLegacy));
    assert_int_equal(calls, 1);
}

static void a_legacy_wait_for_a_finished_event_still_parts_blocking_streams(void **state)
{
    (void)state;
    cudaStream_t first, second;
    cudaEvent_t finished;
    assert_ok(cudaStreamCreate(&first));
    assert_ok(cudaStreamCreate(&second));
    assert_ok(cudaEventCreate(&finished));
    assert_ok(cudaEventRecord(finished, second));
    assert_ok(cudaEventSynchronize(finished));
    hold(first);
    assert_ok(cudaStreamWaitEvent(cudaStreamLegacy, finished, 0));
    launch_add(words, 0, 1, 1, second);
    stall(NULL);
    cudaError_t behind = cudaStreamQuery(second);
    gate_open(&gate);
    assert_int_equal(behind, cudaErrorNotReady);
    assert_ok(cudaStreamDestroy(first));
    assert_ok(cudaStreamDestroy(second));
    assert_ok(cudaEventDestroy(finished));
}

static void a_host_function_holds_up_those_of_its_own_device_alone(void **state)
{
    (void)state;
    static atomic_int here, elsewhere;
    int devices;
    assert_ok(cudaGetDeviceCount(&devices));
    for (int i = devices - 1; i >= 0; i--)
        assert_ok(cudaSetDevice(i));
    hold(stream);
    assert_ok(cudaLaunchHostFunc(other_stream, count_call, &here));
    for (int i = 1; i < devices; i++) {
        assert_ok(cudaSetDevice(i));
        assert_ok(cudaLaunchHostFunc(NULL, count_call, &elsewhere));
        assert_ok(cudaDeviceSynchronize());
    }
    assert_ok(cudaSetDevice(0));
    stall(NULL);
    assert_int_equal(elsewhere, devices - 1);
    assert_int_equal(here, 0);
    gate_open(&gate);
    assert_ok(cudaStreamSynchronize(other_stream));
    assert_int_equal(here, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MEMORY_TEST(copies_of_every_kind_of_memory_go_on),
        MEMORY_TEST(captured_copies_go_on),
        MEMORY_TEST(a_captured_copy_within_the_host_goes_on),
        MEMORY_TEST(graphs_that_upload_the_same_memory_run_side_by_side),
        MEMORY_TEST(work_for_the_held_stream_is_queued_and_waits_there),
        RUNTIME_TEST(allocations_go_on),
        RUNTIME_TEST(any_amount_of_other_work_goes_on),
        RUNTIME_TEST(a_sync_of_the_legacy_stream_holds_up_only_its_thread),
        RUNTIME_TEST(a_sync_of_the_device_holds_up_only_its_thread),
        RUNTIME_TEST(unloading_a_module_holds_up_only_its_thread),
        RUNTIME_TEST(a_sync_of_the_legacy_stream_waits_for_a_destroyed_stream),
        RUNTIME_TEST(a_legacy_wait_for_a_finished_event_still_parts_blocking_streams),
        RUNTIME_TEST(a_host_function_holds_up_those_of_its_own_device_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
