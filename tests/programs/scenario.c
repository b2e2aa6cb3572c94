/* Takes the steps that its arguments name, and prints "step: status" after each. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvml.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"

#define PTX_HEADER ".version 8.0\n.target sm_75\n.address_size 64\n"

static const char kernels[] = PTX_HEADER
    ".entry increment(.param .u64 p) {\n"
    "  .reg .b64 a; .reg .b32 v;\n"
    "  ld.param.u64 a, [p]; ld.global.u32 v, [a]; add.u32 v, v, 1; st.global.u32 [a], v; ret;\n"
    "}\n"
    ".entry forever() {\n"
    "again: bra again;\n"
    "}\n";

static CUmodule module;
static int *device, *pinned;
static cudaStream_t stream;
static cudaGraphExec_t graph;

/* A step returns an error of either API, and these keep the first. */
static int status;

static void check(int result)
{
    status = status ? status : result;
}

static void launch(const char *name, void *argument)
{
    CUfunction function = NULL;
    check(cuModuleGetFunction(&function, module, name));
    check(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&argument}, NULL));
}

static void init(void)
{
    check(cuInit(0));
}

static void prepare(void)
{
    cudaGraph_t captured = NULL;
    check(cudaMalloc((void **)&device, 64));
    check(cudaMallocHost((void **)&pinned, 64));
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cuModuleLoadData(&module, kernels));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    launch("increment", device);
    check(cudaStreamEndCapture(stream, &captured));
    check(cudaGraphInstantiate(&graph, captured, 0));
}

/* The calls that llama.cpp makes for one token. */
static void decode(void)
{
    for (int i = 0; i < 6; i++) {
        pinned[0] = 40 + i;
        check(cudaMemcpyAsync(device + i, pinned, 4, cudaMemcpyHostToDevice, cudaStreamPerThread));
        check(cudaStreamSynchronize(cudaStreamPerThread));
        check(cudaStreamSynchronize(stream));
    }
    check(cudaGraphLaunch(graph, stream));
    check(cudaMemcpyAsync(pinned, device, 4, cudaMemcpyDeviceToHost, stream));
    check(cudaMemcpyAsync(pinned + 1, device + 5, 4, cudaMemcpyDeviceToHost, stream));
    for (int i = 0; i < 5; i++)
        check(cudaStreamSynchronize(stream));
    check(pinned[0] == 41 && pinned[1] == 45 ? cudaSuccess : cudaErrorAssert);
}

/* What frameworks ask between launches. */
static void poll_state(void)
{
    int value;
    CUcontext context;
    enum cudaStreamCaptureStatus capture;
    launch("increment", device);
    check(cudaGetDevice(&value));
    check(cudaSetDevice(value));
    check(cuCtxGetCurrent(&context));
    check(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 0));
    check(cudaStreamIsCapturing(stream, &capture));
    check(cudaGetLastError());
}

static void synchronize(void)
{
    check(cudaStreamSynchronize(stream));
}

static void write_out_of_bounds(void)
{
    launch("increment", (char *)device + 64 * MIB);
}

static void launch_forever(void)
{
    launch("forever", NULL);
}

static void allocate(void)
{
    void *memory;
    check(cudaMalloc(&memory, MIB));
}

static void allocate_array(void)
{
    cudaArray_t array;
    check(cudaMallocArray(&array, &(struct cudaChannelFormatDesc){.x = 8}, 16, 16, 0));
}

static void load_unknown_instruction(void)
{
    check(cuModuleLoadData(&module, PTX_HEADER ".entry odd() {\nfrobnicate.b32;\n}\n"));
    launch("odd", NULL);
}

static void monitor(void)
{
    nvmlDevice_t handle = NULL;
    nvmlMemory_t memory;
    check(nvmlInit());
    check(nvmlDeviceGetHandleByIndex(0, &handle));
    check(nvmlDeviceGetMemoryInfo(handle, &memory));
}

static void decode_in_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        prepare();
        if (!status)
            decode();
        _exit(status);
    }
    int result = 0;
    waitpid(child, &result, 0);
    check(WIFEXITED(result) ? WEXITSTATUS(result) : cudaErrorUnknown);
}

static atomic_int told = -1;

static void note_status(cudaStream_t from, cudaError_t result, void *unused)
{
    (void)from, (void)unused;
    told = result;
}

static void add_callback(void)
{
    check(cudaStreamAddCallback(stream, note_status, NULL, 0));
}

static void await_callback(void)
{
    while (told < 0)
        usleep(1000);
    check(told);
}

static void upload_to_unmapped(void)
{
    CUdeviceptr reserved = 0;
    check(cuMemAddressReserve(&reserved, 2 * MIB, 0, 0, 0));
    check(cuMemcpyHtoD(reserved, pinned, 4));
}

/* Only the host's driver knows that this memory has been mapped without access. */
static CUdeviceptr map_without_access(void)
{
    CUdeviceptr mapped = 0;
    CUmemGenericAllocationHandle memory = 0;
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    check(cuMemAddressReserve(&mapped, 2 * MIB, 0, 0, 0));
    check(cuMemCreate(&memory, 2 * MIB, &kind, 0));
    check(cuMemMap(mapped, 2 * MIB, 0, memory, 0));
    return mapped;
}

/* A sync that needs no round trip reports the first failure. The step's result is the second. */
static void fail_twice(void)
{
    CUdeviceptr mapped = map_without_access();
    cudaStream_t idle = NULL;
    check(cudaStreamCreateWithFlags(&idle, cudaStreamNonBlocking));
    check(cuMemcpyDtoDAsync(mapped, (uintptr_t)device, 4, stream));
    while (status == cudaSuccess && cudaStreamSynchronize(idle) == cudaSuccess)
        usleep(1000);
    check(cuMemcpyDtoDAsync(mapped, (uintptr_t)device, 4, stream));
    check(cudaStreamSynchronize(stream));
}

static void capture_refused_copy(void)
{
    CUdeviceptr mapped = map_without_access();
    cudaGraph_t captured;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    check(cuMemcpyDtoDAsync(mapped, (uintptr_t)device, 4, stream));
    check(cudaStreamEndCapture(stream, &captured));
}

static void launch_copy_of_freed_memory(void)
{
    cudaGraph_t captured = NULL;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    check(cudaMemcpyAsync(device, pinned, 4, cudaMemcpyHostToDevice, stream));
    check(cudaStreamEndCapture(stream, &captured));
    check(cudaGraphInstantiate(&graph, captured, 0));
    check(cudaFreeHost(pinned));
    check(cudaGraphLaunch(graph, stream));
    check(cudaStreamSynchronize(stream));
}

static void capture_across_contexts(void)
{
    CUcontext context;
    CUevent event = NULL;
    CUstream other = NULL;
    check(cuEventCreate(&event, 0));
    check(cuCtxCreate(&context, NULL, 0, 0));
    check(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    check(cuEventRecord(event, stream));
    check(cuStreamWaitEvent(other, event, 0));
}

/* The free is in a blocking stream, so it follows the legacy stream's endless kernel. */
static void free_behind_legacy_work(void)
{
    cudaStream_t blocking = NULL;
    check(cudaStreamCreate(&blocking));
    stream = NULL;
    launch_forever();
    check(cudaFreeAsync(device, blocking));
    check(cudaStreamQuery(blocking));
}

static void sleep_a_while(void *unused)
{
    (void)unused;
    usleep(400000);
}

static void hold_up_stream(void)
{
    check(cudaLaunchHostFunc(stream, sleep_a_while, NULL));
}

static void pause_for_input(void)
{
    getchar();
}

static _Atomic bool released;

static void await_release(void *unused)
{
    (void)unused;
    while (!released)
        usleep(1000);
}

/* The host function ends only after launches that follow it, and a call that follows those. */
static void launch_behind_host_function(void)
{
    released = false;
    check(cudaLaunchHostFunc(stream, await_release, NULL));
    for (int i = 0; i < 200; i++)
        launch("increment", device);
    size_t free_bytes, total;
    check(cudaMemGetInfo(&free_bytes, &total));
    released = true;
}

/* More launches than may go out of turn, in a stream that the host function does not hold. */
static void launch_beside_host_function(void)
{
    cudaStream_t held = NULL;
    released = false;
    check(cudaStreamCreateWithFlags(&held, cudaStreamNonBlocking));
    check(cudaLaunchHostFunc(held, await_release, NULL));
    check(cudaMemsetAsync(device + 1, 0, 4, held));
    for (int i = 0; i < 2500; i++)
        launch("increment", device);
    check(cudaStreamSynchronize(stream));
    released = true;
    check(cudaStreamSynchronize(held));
}

static const struct {
    const char *name;
    void (*run)(void);
} steps[] = {
    {"init", init},
    {"prepare", prepare},
    {"decode", decode},
    {"poll", poll_state},
    {"sync", synchronize},
    {"out-of-bounds", write_out_of_bounds},
    {"forever", launch_forever},
    {"allocate", allocate},
    {"array", allocate_array},
    {"unknown-instruction", load_unknown_instruction},
    {"monitor", monitor},
    {"child", decode_in_child},
    {"callback", add_callback},
    {"told", await_callback},
    {"unmapped", upload_to_unmapped},
    {"refused-node", capture_refused_copy},
    {"fail-twice", fail_twice},
    {"freed-node", launch_copy_of_freed_memory},
    {"cross-capture", capture_across_contexts},
    {"late-free", free_behind_legacy_work},
    {"doze", hold_up_stream},
    {"behind-host-function", launch_behind_host_function},
    {"beside-host-function", launch_beside_host_function},
    {"pause", pause_for_input},
};

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    for (int i = 1; i < argc; i++) {
        size_t step = 0;
        while (step < COUNT_OF(steps) && strcmp(argv[i], steps[step].name) != 0)
            step++;
        if (step == COUNT_OF(steps))
            return 2;
        /* Marks the step's start in a trace. */
        int version;
        status = cudaRuntimeGetVersion(&version);
        steps[step].run();
        printf("%s: %s\n", argv[i], cudaGetErrorName(status));
    }
    return 0;
}
