#include "fixture.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

CUcontext context;
CUstream stream, other_stream;
CUevent event;
uint32_t *word;
struct gate gate;
const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};

static struct {
    CUdeviceptr address;
    size_t size;
} allocations[32];
static CUlogsCallbackHandle listener;
static char last_log[512];

static void note_log(void *unused, CUlogLevel level, char *message, size_t length)
{
    (void)unused, (void)level;
    snprintf(last_log, sizeof last_log, "%.*s", (int)length, message);
}

void assert_logged(const char *part)
{
    if (!strstr(last_log, part))
        fail_msg("\"%s\" is not in the log: \"%s\"", part, last_log);
}

int open_device(void **state)
{
    (void)state;
    setenv("VGPU_SOFTWARE_MEMORY_MIB", "256", 1);
    last_log[0] = '\0';
    gate.reached = gate.open = gate.gave_way = false;
    assert_ok(cuInit(0));
    assert_ok(cuLogsRegisterCallback(note_log, NULL, &listener));
    assert_ok(cuDevicePrimaryCtxRetain(&context, 0));
    assert_ok(cuCtxSetCurrent(context));
    stream = create_stream(CU_STREAM_NON_BLOCKING);
    other_stream = create_stream(CU_STREAM_NON_BLOCKING);
    assert_ok(cuEventCreate(&event, 0));
    word = device_alloc(GRANULE);
    assert_ok(cuMemsetD8Async(address_of(word), 0, GRANULE, NULL));
    assert_ok(cuCtxSynchronize());
    return 0;
}

int close_device(void **state)
{
    (void)state;
    gate.open = true;
    assert_ok(cuDevicePrimaryCtxRelease(0));
    for (size_t i = 0; i < COUNT_OF(allocations); i++)
        if (allocations[i].address)
            device_free((void *)allocations[i].address);
    assert_ok(cuLogsUnregisterCallback(listener));
    return 0;
}

CUresult set_access(CUdeviceptr address, size_t size, CUmemAccess_flags flags)
{
    CUmemAccessDesc access = {on_device.location, flags};
    return cuMemSetAccess(address, size, &access, 1);
}

void map_new_memory(CUdeviceptr address, size_t size)
{
    CUmemGenericAllocationHandle handle;
    assert_ok(cuMemCreate(&handle, size, &on_device, 0));
    assert_ok(cuMemMap(address, size, 0, handle, 0));
    assert_ok(cuMemRelease(handle));
    assert_ok(set_access(address, size, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
}

static size_t find_allocation(CUdeviceptr address)
{
    for (size_t i = 0; i < COUNT_OF(allocations); i++)
        if (allocations[i].address == address)
            return i;
    abort();
}

/* An unmapped granule follows each allocation. */
void *device_alloc(size_t size)
{
    size_t i = find_allocation(0);
    allocations[i].size = align_up(size, GRANULE);
    assert_ok(cuMemAddressReserve(&allocations[i].address, allocations[i].size + GRANULE, 0, 0, 0));
    map_new_memory(allocations[i].address, allocations[i].size);
    return (void *)allocations[i].address;
}

void device_free(void *memory)
{
    size_t i = find_allocation(address_of(memory));
    assert_ok(cuMemUnmap(allocations[i].address, allocations[i].size));
    assert_ok(cuMemAddressFree(allocations[i].address, allocations[i].size + GRANULE));
    allocations[i].address = 0;
}

void device_write(void *to, const void *from, size_t size)
{
    assert_ok(cuMemcpyHtoDAsync(address_of(to), from, size, NULL));
    assert_ok(cuStreamSynchronize(NULL));
}

void device_read(void *to, const void *from, size_t size)
{
    assert_ok(cuMemcpyDtoHAsync(to, address_of(from), size, NULL));
}

CUresult set_word(uint32_t value, CUstream in)
{
    return cuMemsetD32Async(address_of(word), value, 1, in);
}

CUstream create_stream(unsigned flags)
{
    CUstream created;
    assert_ok(cuStreamCreateWithPriority(&created, flags, 0));
    return created;
}

CUfunction load_kernel(const char *ptx, const char *name, CUmodule *module)
{
    CUmodule loaded;
    CUfunction function;
    assert_ok(cuModuleLoadDataEx(&loaded, ptx, 0, NULL, NULL));
    assert_ok(cuModuleGetFunction(&function, loaded, name));
    if (module)
        *module = loaded;
    return function;
}

CUresult launch_add(CUfunction add, void *words, uint32_t amount, unsigned blocks, unsigned threads,
                    CUstream in)
{
    uint8_t unused = 0;
    void *arguments[] = {&unused, &words, &amount};
    return cuLaunchKernel(add, blocks, 1, 1, threads, 1, 1, 0, in, arguments, NULL);
}

int count_threads(void)
{
    glob_t tasks;
    assert_ok(glob("/proc/self/task/*", 0, NULL, &tasks));
    int count = (int)tasks.gl_pathc;
    globfree(&tasks);
    return count;
}
