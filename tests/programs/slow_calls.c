/*
 * Makes each call that needs the host while its worker is stopped, and sees what other threads can
 * do meanwhile. It says "ready", reads the worker's pid, and prints how many cases it has run.
 */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvml.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"
#include "guest/cudart/compiler_calls.h"

#define MUST(call) require((call) == 0, #call)

enum {
    CHUNK = 2 << 20,
    LARGE_IMAGE = 12 << 20,
    SECONDS_FOR_A_CASE = 30,
};

static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".global .u32 variable;\n"
                          ".entry count(.param .u64 p) { .reg .b64 a; .reg .b32 v;\n"
                          "ld.param.u64 a, [p]; atom.global.add.u32 v, [a], 1; ret; }\n"
                          ".entry other() { ret; }\n";

static pid_t worker;
static const char *_Atomic running = "the start";

/* What the bystander uses. */
static CUstream idle, busy;
static CUdeviceptr counter;
static unsigned launches;

/* The runtime knows a kernel by any address of the program's. */
static char bound_kernel, kernel_to_set, kernel_to_load, kernels_that_leave[2];
static void **fatbin_that_leaves;

/* What the slow calls use. Each case has a context of its own. */
static CUcontext own;
static CUstream stream;
static CUevent event;
static CUmodule module, modules[2];
static CUfunction function, functions[2];
static CUlibrary library;
static CUgraph graph;
static CUgraphExec executable;
static CUmemoryPool pool;
static CUmemGenericAllocationHandle physical;
static CUdeviceptr reserved, memory[2];
static void *pinned;
static char *large_image;
static _Alignas(4096) char pages[4 * 4096];

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    if (worker)
        kill(worker, SIGCONT);
    fprintf(stderr, "%s: %s failed\n", running, what);
    _exit(1);
}

static void time_is_up(int signal)
{
    (void)signal;
    static const char text[] = ": a thread was held up\n";
    kill(worker, SIGCONT);
    _exit(write(STDERR_FILENO, running, strlen(running)) < 0 ||
                  write(STDERR_FILENO, text, sizeof text - 1) < 0
              ? 2
              : 1);
}

static char state_of(pid_t thread)
{
    char path[64], state = '?';
    snprintf(path, sizeof path, "/proc/%d/stat", thread);
    FILE *file = fopen(path, "r");
    require(file && fscanf(file, "%*s %*s %c", &state) == 1, "reading a thread's state");
    fclose(file);
    return state;
}

struct caller {
    int (*call)(int index);
    int index, status;
    pthread_t thread;
    _Atomic pid_t id;
    atomic_bool has_returned;
};

static void *make_call(void *argument)
{
    struct caller *caller = argument;
    MUST(cuCtxSetCurrent(own));
    caller->id = (pid_t)syscall(SYS_gettid);
    caller->status = caller->call(caller->index);
    caller->has_returned = true;
    return NULL;
}

/* Returns once the call sleeps. */
static void begin(struct caller *caller)
{
    MUST(pthread_create(&caller->thread, NULL, make_call, caller));
    do {
        usleep(500);
        require(!caller->has_returned, "waiting for the stopped worker");
    } while (!caller->id || state_of(caller->id) != 'S');
}

static void launch(const void *kernel, CUstream on)
{
    MUST(cudaLaunchKernel(kernel, (dim3){1, 1, 1}, (dim3){1, 1, 1}, (void *[]){&counter}, 0, on));
    launches++;
}

static void make_calls_that_need_no_reply(void)
{
    CUevent mark;
    CUmemorytype type;
    MUST(cuEventCreate(&mark, 0));
    launch(&bound_kernel, busy);
    MUST(cuEventRecord(mark, busy));
    MUST(cuEventDestroy(mark));
    MUST(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, counter));
    MUST(cuStreamSynchronize(idle));
}

/* The second kernel's first use then needs only its look-up. */
static int load_two_kernels(int unused)
{
    (void)unused;
    fatbin_that_leaves = __cudaRegisterFatBinary((void *)ptx);
    for (size_t i = 0; i < COUNT_OF(kernels_that_leave); i++)
        __cudaRegisterFunction(fatbin_that_leaves, &kernels_that_leave[i], NULL,
                               i ? "other" : "count", -1, NULL, NULL, NULL, NULL, NULL);
    return cudaGetFuncBySymbol(NULL, &kernels_that_leave[0]);
}

/* Each of these is one call, for the first thread (0) or the second (1). */
#define CALL(name, expression) \
    static int name(int i)     \
    {                          \
        (void)i;               \
        return (expression);   \
    }

static const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
static const CUmemAccessDesc read_write = {.location.type = CU_MEM_LOCATION_TYPE_DEVICE,
                                           .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
static nvmlDevice_t gpu;

CALL(open_context, cuCtxCreate(&(CUcontext){0}, NULL, 0, 0))
CALL(close_context, cuCtxDestroy(own))
CALL(get_limit, cuCtxGetLimit(&(size_t){0}, CU_LIMIT_STACK_SIZE))
CALL(set_limit, cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048))
CALL(allocate, cuMemAlloc(&memory[i], CHUNK))
CALL(ask_free_memory, cuMemGetInfo(&(size_t){0}, NULL))
CALL(grow_pool, cuMemAllocFromPoolAsync(&memory[i], CHUNK, pool, stream))
CALL(destroy_pool, cuMemPoolDestroy(pool))
CALL(pin, cuMemAllocHost(&pinned, CHUNK))
CALL(unpin, cuMemFreeHost(pinned))
CALL(allocate_managed, cuMemAllocManaged(&memory[i], CHUNK, CU_MEM_ATTACH_GLOBAL))
CALL(register_pages, cuMemHostRegister(pages, sizeof pages, 0))
CALL(register_mapped, cuMemHostRegister(pages, sizeof pages, CU_MEMHOSTREGISTER_DEVICEMAP))
CALL(map_registered, cuMemHostGetDevicePointer(&memory[i], pages, 0))
CALL(unregister, cuMemHostUnregister(pages))
CALL(reserve, cuMemAddressReserve(&reserved, CHUNK, 0, 0, 0))
CALL(unreserve, cuMemAddressFree(reserved, CHUNK))
CALL(create_physical, cuMemCreate(&physical, CHUNK, &on_device, 0))
CALL(release_physical, cuMemRelease(physical))
CALL(prepare_map, reserve(i) || create_physical(i))
CALL(map, cuMemMap(reserved, CHUNK, 0, physical, 0))
CALL(prepare_mapping, prepare_map(i) || map(i))
CALL(set_access, cuMemSetAccess(reserved, CHUNK, &read_write, 1))
CALL(unmap, cuMemUnmap(reserved, CHUNK))
CALL(load, cuModuleLoadData(&modules[i], ptx))
CALL(load_large, cuModuleLoadData(&modules[i], large_image))
CALL(unload, cuModuleUnload(module))
CALL(get_function, cuModuleGetFunction(&functions[i], module, "other"))
CALL(get_variable, cuModuleGetGlobal(&memory[i], NULL, module, "variable"))
CALL(set_attribute,
     cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1024))
CALL(ask_occupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor(&(int){0}, function, 32, 0))
CALL(get_kernel, cuLibraryGetKernel((CUkernel *)&functions[i], library, "other"))
CALL(unload_library, cuLibraryUnload(library))
CALL(queue_work, cuEventRecord(event, stream))
CALL(query_stream, cuStreamQuery(stream) % CUDA_ERROR_NOT_READY)
CALL(query_event, cuEventQuery(event) % CUDA_ERROR_NOT_READY)
CALL(time_event, cuEventElapsedTime(&(float){0}, event, event) % CUDA_ERROR_NOT_READY)
CALL(synchronize, cuStreamSynchronize(stream))
CALL(destroy_stream, cuStreamDestroy(stream))
CALL(begin_capture,
     cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED) ||
         cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&counter}, NULL))
CALL(end_capture, cuStreamEndCapture(stream, &graph))
CALL(capture, begin_capture(i) || end_capture(i))
CALL(get_nodes, cuGraphGetNodes(graph, NULL, &(size_t){0}))
CALL(instantiate, cuGraphInstantiate(&executable, graph, 0))
CALL(build_graph_and_change_cache,
     cuGraphCreate(&graph, 0) ||
         cuGraphAddKernelNode(&(CUgraphNode){0}, graph, NULL, 0,
                              &(CUDA_KERNEL_NODE_PARAMS){function, 1, 1, 1, 1, 1, 1,
                                                         .kernelParams = (void *[]){&counter}}) ||
         cuFuncSetCacheConfig(function, CU_FUNC_CACHE_PREFER_L1) || queue_work(i))
CALL(synchronize_context, cuCtxSynchronize())
CALL(prepare_update, capture(i) || instantiate(i))
CALL(update, cuGraphExecUpdate(executable, graph, NULL))
CALL(destroy_graph, cuGraphDestroy(graph))
CALL(destroy_executable, cuGraphExecDestroy(executable))
CALL(ask_nvml_memory, nvmlDeviceGetMemoryInfo(gpu, &(nvmlMemory_t){0}))
CALL(ask_nvml_power, nvmlDeviceGetPowerUsage(gpu, &(unsigned){0}) % NVML_ERROR_NOT_SUPPORTED)
CALL(load_by_runtime, cudaGetFuncBySymbol(&functions[i], &kernel_to_load))
CALL(bind_by_runtime, cudaGetFuncBySymbol(NULL, &kernel_to_set))
CALL(set_by_runtime,
     cudaFuncSetAttribute(&kernel_to_set, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024))
CALL(look_up_by_runtime, cudaGetFuncBySymbol(NULL, &kernels_that_leave[1]))
CALL(unregister_fatbin, (__cudaUnregisterFatBinary(fatbin_that_leaves), 0))
CALL(fail_to_load_and_go_on, load(i) != CUDA_ERROR_CONTEXT_IS_DESTROYED || create_physical(i))
CALL(have_same_function, !functions[0] || functions[0] != functions[1])
CALL(have_same_memory, !memory[0] || memory[0] != memory[1])
CALL(have_other_memory, memory[0] == memory[1])
CALL(have_other_modules, modules[0] == modules[1] ||
                             cuModuleGetFunction(&function, modules[0], "other") ||
                             cuModuleGetFunction(&function, modules[1], "other"))
CALL(memory_is_gone, cuPointerGetAttribute(&(CUmemorytype){0}, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                           memory[0]) == CUDA_SUCCESS)
CALL(free_memory, cuMemFree(memory[0]))
CALL(clear_mapping, unmap(i) || unreserve(i))

static const struct trial {
    const char *name;
    int (*prepare)(int), (*slow)(int);
    int (*rival)(int); /* of a second thread, which has to wait too */
    int (*check)(int);
    int status, rivals_status;
    bool needs_shared_memory;
} trials[] = {
    {"opening a context", .slow = open_context},
    {"closing a context", .slow = close_context},
    {"reading a limit", .slow = get_limit},
    {"setting a limit", .slow = set_limit},
    {"allocating", NULL, allocate, allocate, .check = have_other_memory},
    {"asking what is free", .slow = ask_free_memory},
    {"growing a pool", NULL, grow_pool, grow_pool, .check = have_other_memory},
    {"pinning", .slow = pin, .needs_shared_memory = true},
    {"unpinning", pin, unpin, .needs_shared_memory = true},
    {"managed memory", .slow = allocate_managed, .needs_shared_memory = true},
    {"registering twice", NULL, register_mapped, register_pages,
     .rivals_status = CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, .needs_shared_memory = true},
    {"mapping a registration twice", register_pages, map_registered, map_registered,
     have_same_memory, .needs_shared_memory = true},
    {"unregistering what is being mapped", register_pages, map_registered, unregister,
     .needs_shared_memory = true},
    {"unregistering", register_mapped, unregister, .needs_shared_memory = true},
    {"reserving", .slow = reserve},
    {"freeing addresses twice", reserve, unreserve, unreserve,
     .rivals_status = CUDA_ERROR_INVALID_VALUE},
    {"creating physical memory", .slow = create_physical},
    {"releasing physical memory", create_physical, .slow = release_physical},
    {"releasing what is being mapped", prepare_map, map, release_physical, .check = clear_mapping},
    {"granting access", prepare_mapping, .slow = set_access},
    {"unmapping", prepare_mapping, .slow = unmap},
    {"loading", NULL, load, load, .check = have_other_modules},
    {"loading a large module", NULL, load_large, load, .check = have_other_modules},
    {"loading two large modules", NULL, load_large, load_large, .check = have_other_modules},
    {"finding a function twice", NULL, get_function, get_function, .check = have_same_function},
    {"unloading during a look-up", NULL, get_function, .rival = unload},
    {"finding a variable twice", NULL, get_variable, get_variable, .check = have_same_memory},
    {"unloading during a setting", NULL, set_attribute, .rival = unload},
    {"asking for occupancy", .slow = ask_occupancy},
    {"finding a kernel twice", NULL, get_kernel, get_kernel, .check = have_same_function},
    {"unloading a library during its load", NULL, get_kernel, .rival = unload_library},
    {"destroying a stream during a query", queue_work, query_stream, .rival = destroy_stream},
    {"destroying a stream during an allocation", NULL, grow_pool, destroy_stream,
     .check = free_memory},
    {"querying an event", queue_work, .slow = query_event},
    {"timing an event", queue_work, .slow = time_event},
    {"ending a capture", begin_capture, .slow = end_capture},
    {"listing nodes twice", capture, get_nodes, .rival = get_nodes},
    {"destroying a graph as it is instantiated", capture, instantiate, .rival = destroy_graph},
    {"a device sync while a built graph is instantiated", build_graph_and_change_cache, instantiate,
     synchronize_context, .check = destroy_graph},
    {"updating twice", prepare_update, update, .rival = update},
    {"destroying an executable during its update", prepare_update, update,
     .rival = destroy_executable},
    {"NVML's memory", .slow = ask_nvml_memory},
    {"NVML's power", .slow = ask_nvml_power},
    {"the runtime's load", NULL, load_by_runtime, load_by_runtime, .check = have_same_function},
    {"the runtime's setting", bind_by_runtime, .slow = set_by_runtime},
    {"exiting during the runtime's look-up", load_two_kernels, look_up_by_runtime,
     .rival = unregister_fatbin},
    {"closing during an allocation", NULL, allocate, close_context, .check = memory_is_gone},
    {"closing during a pin", NULL, allocate_managed, close_context, memory_is_gone,
     .needs_shared_memory = true},
    {"closing during a sync", queue_work, synchronize, .rival = close_context},
    {"closing during a load", NULL, load_large, close_context,
     .status = CUDA_ERROR_CONTEXT_IS_DESTROYED},
    {"making a handle after a load has lost its context", NULL, fail_to_load_and_go_on,
     close_context, .check = release_physical},
    {"closing during an update", prepare_update, update, .rival = close_context},
};

static void make_own_objects(void)
{
    MUST(cuCtxCreate(&own, NULL, 0, 0));
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(cuEventCreate(&event, 0));
    MUST(cuModuleLoadData(&module, ptx));
    MUST(cuModuleGetFunction(&function, module, "count"));
    MUST(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    MUST(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                  .location = on_device.location}));
    memory[0] = memory[1] = 0;
    functions[0] = functions[1] = NULL;
}

static void run(const struct trial *trial)
{
    running = trial->name;
    alarm(SECONDS_FOR_A_CASE);
    make_own_objects();
    if (trial->prepare)
        MUST(trial->prepare(0));
    MUST(cuCtxPopCurrent(NULL));
    MUST(cuStreamSynchronize(busy));

    MUST(kill(worker, SIGSTOP));
    while (state_of(worker) != 'T')
        usleep(200);
    struct caller first = {trial->slow, .index = 0}, second = {trial->rival, .index = 1};
    begin(&first);
    if (trial->rival)
        begin(&second);
    make_calls_that_need_no_reply();
    require(!first.has_returned, "waiting for the stopped worker");
    MUST(kill(worker, SIGCONT));

    pthread_join(first.thread, NULL);
    if (trial->rival)
        pthread_join(second.thread, NULL);
    require(first.status == trial->status, "the first thread's call");
    require(second.status == trial->rivals_status, "the second thread's call");
    if (trial->check)
        MUST(trial->check(0));
    MUST(destroy_pool(0));
    cuCtxDestroy(own);
}

static void register_kernel(const char *address)
{
    __cudaRegisterFunction(__cudaRegisterFatBinary((void *)ptx), address, NULL, "count", -1, NULL,
                           NULL, NULL, NULL, NULL);
}

static void start(void)
{
    register_kernel(&bound_kernel);
    register_kernel(&kernel_to_set);
    register_kernel(&kernel_to_load);
    large_image = malloc(LARGE_IMAGE);
    require(large_image, "malloc");
    memset(large_image, '\n', LARGE_IMAGE);
    memcpy(large_image + LARGE_IMAGE - sizeof ptx, ptx, sizeof ptx);
    MUST(cudaSetDevice(0));
    MUST(nvmlInit());
    MUST(nvmlDeviceGetHandleByIndex(0, &gpu));
    MUST(cuStreamCreate(&idle, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamCreate(&busy, CU_STREAM_NON_BLOCKING));
    MUST(cuMemAlloc(&counter, sizeof launches));
    MUST(cuMemsetD32Async(counter, 0, 1, busy));
    launch(&bound_kernel, busy);
}

int main(void)
{
    start();
    char line[32];
    require(puts("ready") >= 0 && !fflush(stdout) && fgets(line, sizeof line, stdin), "the pid");
    worker = (pid_t)strtol(line, NULL, 10);
    require(worker > 1, "the pid");
    signal(SIGALRM, time_is_up);

    int shares_memory;
    unsigned done = 0, counted;
    MUST(cuDeviceGetAttribute(&shares_memory, CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 0));
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        if (trials[i].needs_shared_memory && !shares_memory)
            continue;
        run(&trials[i]);
        done++;
    }
    MUST(cuStreamSynchronize(busy));
    MUST(cuMemcpyDtoH(&counted, counter, sizeof counted));
    require(counted == launches, "the count of launches");
    return printf("%u\n", done) < 0;
}
