#include "scenes.h"

#include <stdlib.h>

#include "api/support/sample_ptx.h"
#include "generated/api/cublas/described.h"
#include "generated/api/cudnn/described.h"
#include "guest/extension.h"
#include "protocol/extension.h"

#define EXPECT(condition) note(__LINE__, condition)
#define CALL(call) EXPECT((call) == CUDA_SUCCESS)

enum {
    WORDS = 8
};

static int first_surprise;
static const struct extension *extras;
static CUcontext context;
static CUstream stream;
static CUdeviceptr buffer;
static const uint32_t counting[WORDS] = {1, 2, 3, 4, 5, 6, 7, 8};

static bool note(int line, bool as_expected)
{
    if (!as_expected && !first_surprise)
        first_surprise = line;
    return as_expected;
}

static uint32_t word_at(CUdeviceptr address)
{
    uint32_t word = 0;
    CALL(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}

static void devices(void)
{
    struct device_memory_reply memory;
    CALL(extras->device_memory(0, &memory));
    unsigned value;
    CALL(extras->device_metric(0, METRIC_GPU_UTILISATION, &value));
    struct device_process processes[4];
    CALL(extras->device_processes(0,
                                  &(struct device_processes_reply){{processes, sizeof processes}}));
    size_t left, total, limit = 0;
    CALL(cuMemGetInfo(&left, &total));
    CALL(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
    CALL(cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE));
    EXPECT(limit == 4096);
    char text[64];
    CALL(cuDeviceGetName(text, sizeof text, 0));
    CALL(cuDeviceGetPCIBusId(text, sizeof text, 0));
}

static void copies(void)
{
    CALL(cuStreamSynchronize(NULL));
    CALL(cuMemsetD32Async(buffer + 64, 77, WORDS, stream));
    CALL(cuMemcpyDtoDAsync(buffer + 68, buffer + 8, 4, stream));
    EXPECT(word_at(buffer + 64) == 77 && word_at(buffer + 68) == 3);
    CALL(cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                     .srcHost = counting,
                                     .srcPitch = 16,
                                     .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                     .dstDevice = buffer + 128,
                                     .dstPitch = 64,
                                     .WidthInBytes = 8,
                                     .Height = 2}));
    EXPECT(word_at(buffer + 196) == 6);
}

static void count_call(void *calls)
{
    ++*(_Atomic int *)calls;
}

static void pinned(void)
{
    static _Atomic int calls;
    uint32_t *words;
    if (!CALL(cuMemAllocHost((void **)&words, sizeof counting)))
        return;
    CALL(cuMemcpyDtoHAsync(words, buffer, sizeof counting, stream));
    CALL(cuLaunchHostFunc(stream, count_call, &calls));
    CALL(cuMemcpyHtoDAsync(buffer + 64, words, sizeof counting, stream));
    CALL(cuMemsetD32Async((CUdeviceptr)words, 9, 1, stream));
    CALL(cuStreamSynchronize(stream));
    EXPECT(calls == 1 && words[0] == 9 && words[7] == 8 && word_at(buffer + 68) == 2);
    CALL(cuMemFreeHost(words));
}

static void managed(void)
{
    CUdeviceptr words;
    if (!CALL(cuMemAllocManaged(&words, sizeof counting, CU_MEM_ATTACH_GLOBAL)))
        return;
    CALL(cuMemsetD32Async(words, 42, WORDS, stream));
    CALL(cuStreamSynchronize(stream));
    EXPECT(*(const uint32_t *)words == 42);
    CALL(cuMemFree(words));
}

static void registered(void)
{
    static _Alignas(4096) uint32_t words[2048];
    CUdeviceptr on_device;
    if (!CALL(cuMemHostRegister(words + 1, 4096, CU_MEMHOSTREGISTER_DEVICEMAP)))
        return;
    CALL(cuMemHostGetDevicePointer(&on_device, words + 1, 0));
    CALL(cuMemcpyDtoHAsync(words + 1, buffer, sizeof counting, stream));
    CALL(cuMemsetD32Async(on_device, 42, 1, stream));
    CALL(cuMemHostUnregister(words + 1));
}

static void events(void)
{
    CUevent start = NULL, end = NULL;
    CALL(cuEventCreate(&start, 0));
    CALL(cuEventCreate(&end, 0));
    CALL(cuEventRecord(start, stream));
    CALL(cuMemsetD8Async(buffer, 9, 4, stream));
    CALL(cuEventRecord(end, stream));
    CALL(cuStreamWaitEvent(NULL, end, 0));
    CALL(cuEventSynchronize(end));
    CALL(cuEventQuery(end));
    CALL(cuStreamQuery(stream));
    float milliseconds;
    CALL(cuEventElapsedTime(&milliseconds, start, end));
    CALL(cuEventDestroy(start));
    CALL(cuCtxSynchronize());
    EXPECT(word_at(buffer) == 0x09090909);
}

static void mappings(void)
{
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    size_t size = 0;
    CUdeviceptr address = 0;
    CUmemGenericAllocationHandle physical = 0;
    CALL(cuMemGetAllocationGranularity(&size, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CALL(cuMemAddressReserve(&address, 2 * size, 0, 0, 0));
    CALL(cuMemCreate(&physical, size, &kind, 0));
    CALL(cuMemMap(address, size, 0, physical, 0));
    CALL(cuMemSetAccess(address, size,
                        &(CUmemAccessDesc){kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    CALL(cuMemcpyDtoD(address, buffer, sizeof counting));
    EXPECT(word_at(address + 4) == 2);
    CALL(cuMemUnmap(address, size));
    CALL(cuMemRelease(physical));
    CALL(cuMemAddressFree(address, 2 * size));
    CALL(cuMemAllocAsync(&address, 64, stream));
    CALL(cuMemFreeAsync(address, stream));
    CALL(cuStreamSynchronize(stream));
    CALL(cuMemAllocAsync(&address, 64, stream));
    CALL(cuMemcpyHtoD(address, counting, sizeof counting));
    CALL(cuMemFree(address));
}

static void add(CUfunction function, uint32_t amount)
{
    CALL(cuLaunchKernel(function, 2, 1, 1, WORDS / 2, 1, 1, 0, stream,
                        (void *[]){&(uint8_t){0}, &buffer, &amount}, NULL));
}

/* The program's own arguments go by the layout that the host gives, so a false one is fatal. */
static CUfunction load_add(CUmodule *module, const char *ptx)
{
    static const size_t sizes[] = {1, 8, 4};
    CUfunction function = NULL;
    CALL(cuModuleLoadData(module, ptx));
    CALL(cuModuleGetFunction(&function, *module, "add"));
    size_t offset, size, count = 0;
    for (; cuFuncGetParamInfo(function, count, &offset, &size) == CUDA_SUCCESS; count++)
        if (!EXPECT(count < COUNT_OF(sizes) && size <= sizes[count]))
            return NULL;
    return function;
}

static void kernels(void)
{
    CUmodule module = NULL;
    CUfunction function = load_add(&module, sample_ptx);
    CUdeviceptr bias = 0;
    size_t size;
    CALL(cuModuleGetGlobal(&bias, &size, module, "bias"));
    CALL(cuMemcpyHtoD(bias, &(uint32_t){100}, 4));
    CALL(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 65536));
    int blocks, threads;
    CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, 128, 0));
    add(function, 20);
    EXPECT(word_at(buffer + 28) == 128);
    CALL(cuModuleUnload(module));
    EXPECT(cuOccupancyMaxPotentialBlockSize(&blocks, &threads, function, NULL, 0, 0));
}

/* The second time, the host has the image already. */
static void cached(void)
{
    static char ptx[SMALLEST_CACHED_IMAGE + 1];
    memset(ptx, ' ', SMALLEST_CACHED_IMAGE);
    memcpy(ptx, sample_ptx, sizeof sample_ptx - 1);
    for (int i = 0; i < 2; i++) {
        CUmodule module = NULL;
        add(load_add(&module, ptx), 5);
    }
    EXPECT(word_at(buffer) == 11);
}

static CUgraph capture_add(CUfunction function, uint32_t amount)
{
    CUgraph graph = NULL;
    CALL(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    add(function, amount);
    CALL(cuStreamEndCapture(stream, &graph));
    return graph;
}

static void graphs(void)
{
    CUmodule module = NULL;
    CUfunction function = load_add(&module, sample_ptx);
    CUgraph first = capture_add(function, 10), second = capture_add(function, 300);
    CUgraphExec executable = NULL;
    CALL(cuGraphGetNodes(first, NULL, &(size_t){0}));
    CALL(cuGraphInstantiate(&executable, first, 0));
    CALL(cuGraphLaunch(executable, stream));
    CALL(cuGraphExecUpdate(executable, second, &(CUgraphExecUpdateResultInfo){0}));
    CALL(cuGraphLaunch(executable, stream));
    EXPECT(word_at(buffer) == 311);
    CALL(cuGraphExecDestroy(executable));
    CALL(cuGraphDestroy(first));
}

static void mirrors(void)
{
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    CALL(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CALL(cuMemcpyHtoDAsync(buffer + 64, counting, sizeof counting, stream));
    CALL(cuStreamEndCapture(stream, &graph));
    CALL(cuGraphInstantiate(&executable, graph, 0));
    CALL(cuGraphDestroy(graph));
    CALL(cuGraphLaunch(executable, stream));
    EXPECT(word_at(buffer + 68) == 2);
    CALL(cuGraphExecDestroy(executable));
}

/* As if each call were plainly good, or as if none were. */
#define BLAS(is_plain, name, ...)                                              \
    extras->forward(&(struct forwarded){&cublas_description, DESCRIBED_##name, \
                                        (uint64_t[]){__VA_ARGS__}, true, is_plain, false})

static void blas(void)
{
    static const float matrix[] = {1, 2, 3, 4}, scalars[] = {1, 0};
    static float product;
    static int version;
    const uint64_t one = (uintptr_t)&scalars[0], zero = (uintptr_t)&scalars[1],
                   square = buffer + 64;
    uint64_t handle = 0;
    CALL(cuMemcpyHtoD(buffer, matrix, sizeof matrix));
    CALL(BLAS(true, cublasCreate_v2, (uintptr_t)&handle));
    CALL(BLAS(true, cublasGetVersion_v2, handle, (uintptr_t)&version));
    CALL(BLAS(true, cublasSgemm_v2, handle, 0, 0, 2, 2, 2, one, buffer, 2, buffer, 2, zero, square,
              2));
    CALL(BLAS(true, cublasSdot_v2, handle, 4, buffer, 1, square, 1, (uintptr_t)&product));
    EXPECT(product == 1 * 7 + 2 * 10 + 3 * 15 + 4 * 22);
    CALL(BLAS(true, cublasSgemm_v2, handle, 9, 0, 2, 2, 2, one, buffer, 2, buffer, 2, zero, square,
              2));
    EXPECT(cuCtxSynchronize() != CUDA_SUCCESS);
    CALL(BLAS(true, cublasSetWorkspace_v2, handle, buffer, 256));
    EXPECT(BLAS(false, cublasSgemm_v2, handle, 9, 0, 2, 2, 2, one, buffer, 2, buffer, 2, zero,
                square, 2));
    CALL(BLAS(true, cublasDestroy_v2, handle));
}

static void library_version(void)
{
    static uint64_t versions[3];
    CALL(extras->forward(&(struct forwarded){&cudnn_description, DESCRIBED_dnn_get_versions,
                                             (uint64_t[]){(uintptr_t)versions}, true, false,
                                             false}));
}

static void printing(void)
{
    static const char ptx[] =
        ".version 7.0\n.target sm_75\n.address_size 64\n"
        ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);\n"
        ".global .b8 text[4] = {104, 105, 10, 0};\n"
        ".entry say() {\n"
        "  .reg .b64 t; .param .b64 f; .param .b64 a; .param .b32 r;\n"
        "  cvta.global.u64 t, text; st.param.b64 [f], t; st.param.b64 [a], 0;\n"
        "  call (r), vprintf, (f, a);\n"
        "}\n";
    CUmodule module = NULL;
    CUfunction function = NULL;
    CALL(cuModuleLoadData(&module, ptx));
    CALL(cuModuleGetFunction(&function, module, "say"));
    CALL(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
    CALL(cuStreamSynchronize(stream));
}

/* Those named "shared" get an arena that both sides see. */
const struct scene scenes[] = {
    {"devices", devices},
    {"copies", copies},
    {"pinned", pinned},
    {"events", events},
    {"mappings", mappings},
    {"kernels", kernels},
    {"cached", cached},
    {"library-version", library_version},
    {"graphs", graphs},
    {"mirrors", mirrors},
    {"blas", blas},
    {"printing", printing},
    {"shared-copies", copies},
    {"shared-pinned", pinned},
    {"shared-managed", managed},
    {"shared-registered", registered},
    {0},
};

const struct scene *scene_find(const char *name)
{
    for (const struct scene *scene = scenes; scene->name; scene++)
        if (!strcmp(scene->name, name))
            return scene;
    return NULL;
}

int scene_play(const struct scene *scene)
{
    /* So that each call reaches the worker, and is followed by a ping. */
    if (scene->play == events)
        setenv("VGPU_DISABLE", "local-answers,queue", 1);
    CALL(cuGetExportTable((const void **)&extras, &EXTENSION_ID));
    CALL(cuInit(0));
    CALL(cuDevicePrimaryCtxRetain(&context, 0));
    CALL(cuCtxSetCurrent(context));
    CALL(cuStreamCreate(&stream, 0));
    CALL(cuMemAlloc(&buffer, 256));
    CALL(cuMemcpyHtoD(buffer, counting, sizeof counting));
    scene->play();
    CALL(cuStreamDestroy(stream));
    CALL(cuMemFree(buffer));
    CALL(cuDevicePrimaryCtxRelease(0));
    return first_surprise;
}
