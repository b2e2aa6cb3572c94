/* Holds up its own streams in the ways that its arguments name, and prints a count after each. */
#include <cublas_v2.h>
#include <cuda.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

static const char kernels[] =
    ".version 8.0\n.target sm_75\n.address_size 64\n"
    ".entry add(.param .u64 p, .param .u32 n) {\n"
    "  .reg .b64 a; .reg .b32 v;\n"
    "  ld.param.u64 a, [p]; ld.param.u32 v, [n]; atom.global.add.u32 v, [a], v; ret;\n"
    "}\n"
    /* Adds one, and spins until the word has reached n. */
    ".entry meet(.param .u64 p, .param .u32 n) {\n"
    "  .reg .b64 a; .reg .b32 v, w; .reg .pred less;\n"
    "  ld.param.u64 a, [p]; ld.param.u32 w, [n]; atom.global.add.u32 v, [a], 1;\n"
    "again: ld.volatile.global.u32 v, [a]; setp.lt.u32 less, v, w; @less bra again; ret;\n"
    "}\n"
    ".entry last(.param .u64 p, .param .u32 ms) {\n"
    "  .reg .b64 end, now; .reg .b32 v; .reg .pred less;\n"
    "  ld.param.u32 v, [ms]; mov.u64 now, %globaltimer; mad.wide.u32 end, v, 1000000, now;\n"
    "again: mov.u64 now, %globaltimer; setp.lt.u64 less, now, end; @less bra again; ret;\n"
    "}\n";

enum {
    NEARLY_THE_DRIVERS_QUEUE = 900,
    PAST_THE_DRIVERS_QUEUE = 3000,
    SHARED_BYTES = 60000,
};

static CUcontext context;
static CUfunction add, meet, last;
static CUdeviceptr words; /* the first is what a step prints */
static CUstream held, other;
static atomic_bool released;

static void require(bool holds, int line)
{
    if (holds)
        return;
    printf("line %d failed\n", line);
    _exit(1);
}

static void call(CUresult status, int line)
{
    if (status != CUDA_SUCCESS)
        printf("status %d\n", status);
    require(status == CUDA_SUCCESS, line);
}

#define CALL(expression) call(expression, __LINE__)
#define REQUIRE(expression) require(expression, __LINE__)

static void launch(CUfunction function, CUstream stream, CUdeviceptr word, unsigned value)
{
    CALL(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&word, &value}, NULL));
}

static void count(CUstream stream, int times)
{
    for (int i = 0; i < times; i++)
        launch(add, stream, words, 1);
}

static unsigned read_word(CUstream stream, CUdeviceptr word)
{
    unsigned value = 0;
    CALL(cuMemcpyDtoHAsync(&value, word, sizeof value, stream));
    CALL(cuStreamSynchronize(stream));
    return value;
}

static CUstream new_stream(unsigned flags)
{
    CUstream stream;
    CALL(cuStreamCreate(&stream, flags));
    return stream;
}

static CUevent record(CUstream stream)
{
    CUevent event;
    CALL(cuEventCreate(&event, 0));
    CALL(cuEventRecord(event, stream));
    return event;
}

static void await_release(void *unused)
{
    (void)unused;
    while (!released)
        usleep(1000);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static void hold(CUstream stream, int launches)
{
    CALL(cuLaunchHostFunc(stream, await_release, NULL));
    count(stream, launches);
}

static void go_on_in(CUstream stream)
{
    launch(add, stream, words + 4, 1);
    CALL(cuStreamSynchronize(stream));
}

static CUgraph end_capture(CUstream stream)
{
    CUgraph graph;
    CALL(cuStreamEndCapture(stream, &graph));
    return graph;
}

static CUgraph capture_adding(CUstream stream, unsigned value)
{
    CALL(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    launch(add, stream, words, value);
    return end_capture(stream);
}

static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec executable;
    CALL(cuGraphInstantiate(&executable, graph, 0));
    return executable;
}

static void launches(void)
{
    hold(held, 20000);
    go_on_in(other);
    REQUIRE(cuStreamQuery(held) == CUDA_ERROR_NOT_READY && read_word(other, words) == 0);
}

static void other_commands(void)
{
    static const char bytes[4096];
    hold(held, 1);
    CUevent event = record(held);
    for (int i = 0; i < 300; i++) {
        CALL(cuEventRecord(event, held));
        CALL(cuLaunchHostFunc(held, do_nothing, NULL));
        CALL(cuMemcpyHtoDAsync(words + 4096, bytes, sizeof bytes, held));
        CALL(cuMemsetD8Async(words + 4096, 0, 1, held));
    }
    go_on_in(other);
}

static void events(void)
{
    hold(held, PAST_THE_DRIVERS_QUEUE);
    CUevent event = record(held), doomed = record(held);
    CUstream follower = new_stream(CU_STREAM_NON_BLOCKING);
    CALL(cuStreamWaitEvent(follower, event, 0));
    CALL(cuMemcpyDtoDAsync(words + 8, words, 4, follower));
    count(follower, PAST_THE_DRIVERS_QUEUE);
    REQUIRE(cuEventQuery(event) == CUDA_ERROR_NOT_READY);
    REQUIRE(cuEventElapsedTime(&(float){0}, event, doomed) == CUDA_ERROR_NOT_READY);

    /* None of these may inherit the wait of what had its handle before. */
    CALL(cuEventRecord(event, other));
    CALL(cuEventSynchronize(event));
    CALL(cuEventDestroy(doomed));
    CALL(cuEventSynchronize(record(other)));
    CALL(cuStreamDestroy(follower));
    go_on_in(new_stream(CU_STREAM_NON_BLOCKING));
    released = true;
    CALL(cuCtxSynchronize());
    CALL(cuMemcpyDtoDAsync(words, words + 8, 4, other));
}

static void legacy_stream(void)
{
    CUstream first = new_stream(0), second = new_stream(0);
    hold(first, PAST_THE_DRIVERS_QUEUE);
    go_on_in(second);
    REQUIRE(cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY);
    CALL(cuMemcpyDtoDAsync(words + 8, words, 4, NULL));
    CALL(cuMemsetD32Async(words, 0, 1, NULL));
    CALL(cuMemcpyDtoDAsync(words, words + 8, 4, second));
    count(second, 1);
    go_on_in(other);
}

static void graphs(void)
{
    CUgraphExec updated = instantiate(capture_adding(held, 1));
    hold(held, 20);
    CALL(cuGraphLaunch(updated, held));
    CALL(cuGraphExecUpdate(updated, capture_adding(held, 100), &(CUgraphExecUpdateResultInfo){0}));
    CALL(cuGraphLaunch(updated, held));

    count(held, PAST_THE_DRIVERS_QUEUE);
    CALL(cuStreamBeginCapture(other, CU_STREAM_CAPTURE_MODE_RELAXED));
    CALL(cuStreamWaitEvent(held, record(other), 0));
    launch(add, held, words, 10000);
    CALL(cuStreamWaitEvent(other, record(held), 0));
    CUgraphExec destroyed = instantiate(end_capture(other));
    CALL(cuGraphLaunch(destroyed, held));
    CALL(cuGraphExecDestroy(destroyed));
    go_on_in(other);
    REQUIRE(read_word(other, words) == 0);
}

/* Each launch does the work that it had when it was made, and a refused update changes nothing. */
static void updates(void)
{
    CUgraphExec executable = instantiate(capture_adding(held, 0));
    CALL(cuStreamBeginCapture(held, CU_STREAM_CAPTURE_MODE_RELAXED));
    count(held, 2);
    CUgraph misfit = end_capture(held);
    CUgraphExecUpdateResultInfo info;
    hold(held, PAST_THE_DRIVERS_QUEUE);
    for (unsigned i = 1; i <= 200; i++) {
        CUgraph graphs[] = {capture_adding(other, 1000000), capture_adding(other, i)};
        for (size_t j = 0; j < COUNT_OF(graphs); j++) {
            CALL(cuGraphExecUpdate(executable, graphs[j], &info));
            CALL(cuGraphDestroy(graphs[j]));
        }
        REQUIRE(cuGraphExecUpdate(executable, misfit, &info) ==
                CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
        REQUIRE(info.result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
        CALL(cuGraphLaunch(executable, held));
        CALL(cuGraphLaunch(executable, i % 2 ? held : other));
    }
    CALL(cuGraphExecUpdate(executable, capture_adding(other, 1000000), &info));
    CALL(cuGraphExecDestroy(executable));
}

/* The worker gives the driver another graph in place of one that has a host function. */
static void updates_with_host_function(void)
{
    CUgraphExec executable = NULL;
    hold(held, PAST_THE_DRIVERS_QUEUE);
    for (unsigned i = 1; i <= 10; i++) {
        CALL(cuStreamBeginCapture(other, CU_STREAM_CAPTURE_MODE_RELAXED));
        launch(add, other, words, i);
        CALL(cuLaunchHostFunc(other, do_nothing, NULL));
        CUgraph graph = end_capture(other);
        if (!executable)
            executable = instantiate(graph);
        CALL(cuGraphExecUpdate(executable, graph, &(CUgraphExecUpdateResultInfo){0}));
        CALL(cuGraphDestroy(graph));
        CALL(cuGraphLaunch(executable, held));
    }
}

/* Only the host can say whether this product is sound, once all that is before it is in. */
static void doubtful_product(void)
{
    cublasHandle_t blas;
    REQUIRE(!cublasCreate(&blas) && !cublasSetStream(blas, held));
    CUgraphExec executable = instantiate(capture_adding(held, 1));
    hold(held, NEARLY_THE_DRIVERS_QUEUE - 100);
    for (int i = 0; i < 100; i++)
        CALL(cuGraphLaunch(executable, held));
    float *matrix = (float *)(words + 4096), one = 1;
    REQUIRE(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, &one, matrix, 1, matrix, 4, &one,
                        matrix, 4) == CUBLAS_STATUS_INVALID_VALUE);
}

static void shared_memory_limit(void)
{
    hold(held, PAST_THE_DRIVERS_QUEUE);
    CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CALL(cuFuncSetAttribute(add, limit, SHARED_BYTES));
    CALL(cuLaunchKernel(add, 1, 1, 1, 1, 1, 1, SHARED_BYTES, held,
                        (void *[]){&words, &(unsigned){1}}, NULL));
    CALL(cuFuncSetAttribute(add, limit, 0));
}

static void *synchronise_all(void *legacy_only)
{
    CALL(cuCtxSetCurrent(context));
    CALL(legacy_only ? cuStreamSynchronize(NULL) : cuCtxSynchronize());
    REQUIRE(released);
    return NULL;
}

static void many_syncs(void)
{
    hold(new_stream(0), 1);
    pthread_t threads[160];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, synchronise_all, i % 2 ? threads : NULL);
    usleep(100000);
    go_on_in(other);
    released = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

static void allocations(void)
{
    hold(held, PAST_THE_DRIVERS_QUEUE);
    for (int i = 0; i < 70; i++) {
        CALL(cuMemAlloc(&(CUdeviceptr){0}, MIB + 1));
        capture_adding(held, 1);
    }
    go_on_in(other);
}

static atomic_uint uploads;

static void *upload_much(void *unused)
{
    static const char bytes[32 * 1024];
    CALL(cuCtxSetCurrent(context));
    for (; uploads < 4000; uploads++)
        CALL(cuMemcpyHtoDAsync(words + 4096, bytes, sizeof bytes, held));
    return unused;
}

/* Prints how many uploads of 32 KiB were taken before their thread had to wait. */
static void flood(void)
{
    hold(held, 1);
    pthread_t thread;
    pthread_create(&thread, NULL, upload_much, NULL);
    unsigned seen;
    do {
        seen = uploads;
        usleep(200000);
        go_on_in(other);
    } while (!seen || seen != uploads);
    printf("%u\n", seen);
    getchar();
    released = true;
    pthread_join(thread, NULL);
}

static void spin_for_launch(void)
{
    launch(meet, held, words, 201);
    count(held, 10);
    usleep(50000);
    count(other, 200);
}

static void spin_for_copy(void)
{
    launch(meet, held, words, 7);
    count(held, PAST_THE_DRIVERS_QUEUE);
    while (read_word(other, words) == 0)
        usleep(1000);
    CUdeviceptr fresh;
    CALL(cuMemAlloc(&fresh, 4 * MIB));
    CALL(cuMemsetD32Async(fresh, 7, 1, other));
    CALL(cuMemcpyDtoDAsync(words, fresh, 4, other));
}

/* Each kernel ends only once the next has started, so the GPU never drains. */
static void relay(void)
{
    for (unsigned i = 1; i <= 6; i++)
        launch(meet, i % 2 ? held : other, words, min_u64(i + 1, 6));
}

static void *update(void *executable)
{
    CALL(cuCtxSetCurrent(context));
    CUgraph graph = capture_adding(new_stream(CU_STREAM_NON_BLOCKING), 100);
    CALL(cuGraphExecUpdate(executable, graph, &(CUgraphExecUpdateResultInfo){0}));
    return NULL;
}

/* Under a low ceiling, the first kernel closes the gate for many seconds. */
static void closed_gate(void)
{
    launch(last, held, 0, 300);
    CALL(cuStreamSynchronize(held));
    count(held, 1);
    CUevent event = record(held);
    CUdeviceptr fresh;
    size_t free_bytes, total;
    CALL(cuMemGetInfo(&free_bytes, &total));
    CALL(cuMemAlloc(&fresh, 2 * MIB));
    CALL(cuMemcpyHtoDAsync(fresh, &(unsigned){9}, 4, other));
    REQUIRE(read_word(other, fresh) == 9);
    CUgraphExec executable = instantiate(capture_adding(held, 10));
    CALL(cuGraphLaunch(executable, held));
    pthread_t thread;
    pthread_create(&thread, NULL, update, executable);
    usleep(50000);
    REQUIRE(cuEventQuery(event) == CUDA_ERROR_NOT_READY);
    REQUIRE(cuStreamQuery(held) == CUDA_ERROR_NOT_READY);
    puts("closed");
    pthread_join(thread, NULL);
}

static void wait_for_input(void *unused)
{
    (void)unused;
    puts("waiting");
    getchar();
}

/* Kernels wait for one host function in each way that they can. */
static void host_function(void)
{
    CUstream blocking = new_stream(0);
    count(blocking, 1);
    CALL(cuLaunchHostFunc(blocking, wait_for_input, NULL));
    count(blocking, 100);
    CALL(cuStreamWaitEvent(other, record(blocking), 0));
    count(other, 1);
    count(NULL, 1);
}

static void graph_host_function(void)
{
    CALL(cuStreamBeginCapture(held, CU_STREAM_CAPTURE_MODE_RELAXED));
    count(held, 1);
    CALL(cuLaunchHostFunc(held, wait_for_input, NULL));
    count(held, 1);
    CALL(cuGraphLaunch(instantiate(end_capture(held)), held));
    CALL(cuStreamWaitEvent(other, record(held), 0));
    count(other, 1);
}

/* It stops itself while a kernel runs, behind which the stream will ask for its bytes. */
static void stopped_in_copy(void)
{
    static _Alignas(4096) unsigned page[1024] = {40};
    CALL(cuMemHostRegister(page, sizeof page, 0));
    launch(last, held, 0, 50);
    CALL(cuMemcpyHtoDAsync(words, page, sizeof page, held));
    count(held, 2);
    puts("waiting");
    raise(SIGSTOP);
}

static void endless_beside_host_function(void)
{
    CALL(cuStreamBeginCapture(held, CU_STREAM_CAPTURE_MODE_RELAXED));
    hold(held, 1);
    CALL(cuGraphLaunch(instantiate(end_capture(held)), held));
    hold(held, 1);
    CALL(cuStreamBeginCapture(other, CU_STREAM_CAPTURE_MODE_RELAXED));
    launch(meet, other, words, 100);
    CALL(cuGraphLaunch(instantiate(end_capture(other)), other));
    CALL(cuStreamSynchronize(other));
}

/* A stream's host function holds up those of all the others. */
static void hold_all_host_functions(void)
{
    hold(new_stream(CU_STREAM_NON_BLOCKING), 0);
    usleep(20000);
}

static CUgraph capture_meeting(unsigned value)
{
    CALL(cuStreamBeginCapture(held, CU_STREAM_CAPTURE_MODE_RELAXED));
    launch(meet, held, words, value);
    hold(held, 0);
    return end_capture(held);
}

static void endless_in_graph(void)
{
    CUgraphExec executable = instantiate(capture_meeting(0));
    CALL(cuGraphExecUpdate(executable, capture_meeting(100), &(CUgraphExecUpdateResultInfo){0}));
    hold_all_host_functions();
    CALL(cuGraphLaunch(executable, held));
    CALL(cuGraphExecDestroy(executable));
    CALL(cuStreamSynchronize(held));
}

/* The first passes the kernel and waits. The second, of the same graph, stays in that kernel. */
static void endless_in_twin(void)
{
    CUgraph graph = capture_meeting(100);
    CUgraphExec first = instantiate(graph), second = instantiate(graph);
    launch(add, held, words, 100);
    CALL(cuGraphLaunch(first, held));
    while (read_word(other, words) != 101)
        usleep(1000);
    CALL(cuMemsetD32Async(words, 0, 1, other));
    CALL(cuGraphLaunch(second, other));
    CALL(cuStreamSynchronize(other));
}

/* Quick launches come first, so that the last two would fit in one batch. */
static void endless_before_graph(void)
{
    CUgraphExec executable = instantiate(capture_meeting(0));
    for (int i = 0; i < 50; i++)
        go_on_in(held);
    hold_all_host_functions();
    launch(meet, held, words, 100);
    CALL(cuGraphLaunch(executable, held));
    CALL(cuStreamSynchronize(held));
}

/* The host function is captured between the two kernels of the other branch. */
static void launch_branches(CUhostFn function, unsigned meeting)
{
    CALL(cuStreamBeginCapture(held, CU_STREAM_CAPTURE_MODE_RELAXED));
    count(held, 1);
    CALL(cuStreamWaitEvent(other, record(held), 0));
    launch(meet, other, words, meeting);
    CALL(cuLaunchHostFunc(held, function, NULL));
    count(other, 1);
    CALL(cuStreamWaitEvent(held, record(other), 0));
    count(held, 1);
    CUgraph graph = end_capture(held);
    CALL(cuGraphLaunch(instantiate(graph), held));
    size_t nodes;
    CALL(cuGraphGetNodes(graph, NULL, &nodes));
    REQUIRE(nodes == 5);
}

static void endless_in_branch(void)
{
    hold_all_host_functions();
    launch_branches(await_release, 100);
    CALL(cuStreamSynchronize(held));
}

static void branch_host_function(void)
{
    launch_branches(wait_for_input, 0);
}

/* A driver has fewer queues than this has branches, so some stand behind the one that waits. */
static void many_branches(void)
{
    CALL(cuStreamBeginCapture(held, CU_STREAM_CAPTURE_MODE_RELAXED));
    CUevent fork = record(held);
    for (int i = 0; i < 40; i++) {
        CUstream branch = new_stream(CU_STREAM_NON_BLOCKING);
        CALL(cuStreamWaitEvent(branch, fork, 0));
        count(branch, 1);
        if (i % 2)
            CALL(cuLaunchHostFunc(branch, i == 5 ? wait_for_input : do_nothing, NULL));
        count(branch, 1);
        CALL(cuStreamWaitEvent(held, record(branch), 0));
    }
    CALL(cuGraphLaunch(instantiate(end_capture(held)), held));
}

static void graph_behind_host_function(void)
{
    CALL(cuLaunchHostFunc(new_stream(CU_STREAM_NON_BLOCKING), wait_for_input, NULL));
    usleep(20000);
    launch_branches(do_nothing, 0);
}

/* The kernel lasts until there is input. */
static void long_kernel(void)
{
    launch(meet, held, words, 5);
    while (read_word(other, words) == 0)
        usleep(1000);
    wait_for_input(NULL);
    CALL(cuMemcpyHtoDAsync(words, &(unsigned){5}, 4, other));
}

static const struct {
    const char *name;
    void (*run)(void);
} steps[] = {
    {"launches", launches},
    {"other-commands", other_commands},
    {"events", events},
    {"legacy-stream", legacy_stream},
    {"graphs", graphs},
    {"updates", updates},
    {"updates-with-host-function", updates_with_host_function},
    {"doubtful-product", doubtful_product},
    {"shared-memory-limit", shared_memory_limit},
    {"many-syncs", many_syncs},
    {"allocations", allocations},
    {"flood", flood},
    {"spin-for-launch", spin_for_launch},
    {"spin-for-copy", spin_for_copy},
    {"relay", relay},
    {"closed-gate", closed_gate},
    {"host-function", host_function},
    {"graph-host-function", graph_host_function},
    {"stopped-in-copy", stopped_in_copy},
    {"endless-beside-host-function", endless_beside_host_function},
    {"endless-in-graph", endless_in_graph},
    {"endless-in-twin", endless_in_twin},
    {"endless-before-graph", endless_before_graph},
    {"endless-in-branch", endless_in_branch},
    {"branch-host-function", branch_host_function},
    {"many-branches", many_branches},
    {"graph-behind-host-function", graph_behind_host_function},
    {"long-kernel", long_kernel},
};

static void start(void)
{
    CUmodule module;
    CALL(cuInit(0));
    CALL(cuDevicePrimaryCtxRetain(&context, 0));
    CALL(cuCtxSetCurrent(context));
    CALL(cuModuleLoadData(&module, kernels));
    CALL(cuModuleGetFunction(&add, module, "add"));
    CALL(cuModuleGetFunction(&meet, module, "meet"));
    CALL(cuModuleGetFunction(&last, module, "last"));
    CALL(cuMemAlloc(&words, 64 * KIB));
    held = new_stream(CU_STREAM_NON_BLOCKING);
    other = new_stream(CU_STREAM_NON_BLOCKING);
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    start();
    for (int i = 1; i < argc; i++) {
        size_t step = 0;
        while (step < COUNT_OF(steps) && strcmp(argv[i], steps[step].name) != 0)
            step++;
        REQUIRE(step < COUNT_OF(steps));
        released = false;
        CALL(cuMemcpyHtoD(words, &(unsigned){0}, 4));
        CALL(cuCtxSynchronize());
        steps[step].run();
        released = true;
        CALL(cuCtxSynchronize());
        printf("%u\n", read_word(other, words));
    }
    return 0;
}
