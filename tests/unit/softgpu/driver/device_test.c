#include <nvml.h>
#include <sched.h>
#include <stdlib.h>

#include "fixture.h"

static void nothing_works_before_initialisation(void **state)
{
    (void)state;
    int count;
    assert_int_equal(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
    assert_int_equal(cuCtxSynchronize(), CUDA_ERROR_NOT_INITIALIZED);
    assert_int_equal(nvmlShutdown(), NVML_ERROR_UNINITIALIZED);
}

static void a_bad_memory_size_fails_initialisation(void **state)
{
    (void)state;
    const char *bad[] = {"4X", "4K", "0", "-1", "many"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        setenv("VGPU_SOFTWARE_MEMORY_MIB", bad[i], 1);
        assert_int_equal(cuInit(0), CUDA_ERROR_INVALID_VALUE);
    }
}

static void discovery_starts_no_threads(void **state)
{
    (void)state;
    int before = count_threads(), value;
    size_t total;
    setenv("VGPU_SOFTWARE_MEMORY_MIB", "256", 1);
    assert_ok(cuInit(0));
    assert_ok(cuDeviceTotalMem(&total, 0));
    assert_int_equal(total, 256 * MIB);
    for (int attribute = 1; attribute < CU_DEVICE_ATTRIBUTE_MAX; attribute++)
        assert_ok(cuDeviceGetAttribute(&value, attribute, 0));
    assert_ok(cuDevicePrimaryCtxRetain(&context, 0));
    assert_int_equal(count_threads(), before);
    assert_ok(cuDevicePrimaryCtxRelease(0));
}

static void the_device_has_a_multiprocessor_for_each_core(void **state)
{
    (void)state;
    cpu_set_t cores;
    int count;
    char name[32];
    assert_ok(sched_getaffinity(0, sizeof cores, &cores));
    assert_ok(cuDeviceGetAttribute(&count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    assert_int_equal(count, CPU_COUNT(&cores));
    assert_ok(cuDeviceGetName(name, sizeof name, 0));
    assert_string_equal(name, "vgpu software device");
    assert_int_equal(cuDeviceGetName(name, sizeof name, 1), CUDA_ERROR_INVALID_DEVICE);
    assert_int_equal(cuDeviceGetAttribute(&count, CU_DEVICE_ATTRIBUTE_MAX, 0),
                     CUDA_ERROR_INVALID_VALUE);
}

static void errors_have_their_names(void **state)
{
    (void)state;
    const char *name;
    assert_ok(cuGetErrorName(CUDA_ERROR_ILLEGAL_ADDRESS, &name));
    assert_string_equal(name, "CUDA_ERROR_ILLEGAL_ADDRESS");
    assert_int_equal(cuGetErrorName(12345, &name), CUDA_ERROR_INVALID_VALUE);
    assert_null(name);
}

static void *query_stream(void *result)
{
    *(CUresult *)result = cuStreamQuery(stream);
    return NULL;
}

static void each_thread_needs_a_current_context(void **state)
{
    (void)state;
    CUresult result;
    on_another_thread(query_stream, &result);
    assert_int_equal(result, CUDA_ERROR_INVALID_CONTEXT);
    assert_logged("cuCtxSetCurrent");
    assert_int_equal(cuCtxSetCurrent((CUcontext)stream), CUDA_ERROR_INVALID_CONTEXT);
}

static void the_last_release_destroys_what_the_context_holds(void **state)
{
    (void)state;
    void *pinned;
    assert_ok(cuMemHostAlloc(&pinned, 64, 0));
    assert_ok(cuDevicePrimaryCtxRetain(&context, 0));
    assert_ok(cuDevicePrimaryCtxRelease(0));
    assert_ok(cuStreamQuery(stream));
    assert_ok(cuDevicePrimaryCtxRelease(0));
    assert_int_equal(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    assert_int_equal(cuDevicePrimaryCtxRelease(0), CUDA_ERROR_INVALID_CONTEXT);
    assert_ok(cuDevicePrimaryCtxRetain(&context, 0));
    assert_int_equal(cuStreamQuery(stream), CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(cuMemFreeHost(pinned), CUDA_ERROR_INVALID_VALUE);
}

static void stale_and_mistyped_handles_are_refused(void **state)
{
    (void)state;
    assert_int_equal(cuStreamQuery((CUstream)event), CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(cuGraphDestroy((CUgraph)event), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuStreamDestroy(NULL), CUDA_ERROR_INVALID_HANDLE);
    assert_ok(cuStreamDestroy(stream));
    for (int i = 0; i < 1000; i++)
        assert_ok(cuStreamQuery(create_stream(0)));
    assert_int_equal(cuStreamQuery(stream), CUDA_ERROR_INVALID_HANDLE);
}

static int use_the_driver(void)
{
    return cuInit(0) == CUDA_ERROR_NOT_INITIALIZED ? (int)cuCtxSynchronize() : 0;
}

static void a_forked_child_has_no_driver(void **state)
{
    (void)state;
    assert_int_equal(in_child_process(use_the_driver), CUDA_ERROR_NOT_INITIALIZED);
}

static void nvml_sees_the_same_device(void **state)
{
    (void)state;
    nvmlDevice_t device;
    nvmlMemory_t memory;
    nvmlPciInfo_t pci;
    CUuuid uuid;
    assert_ok(cuDeviceGetUuid(&uuid, 0));
    assert_memory_equal(uuid.bytes, "\x50\xf7\x3c\x1d", 4);
    assert_ok(nvmlInit());
    assert_ok(nvmlDeviceGetHandleByUUID("GPU-50f73c1d-8a62-4e05-9bd4-27e16c90af00", &device));
    assert_ok(nvmlDeviceGetMemoryInfo(device, &memory));
    assert_int_equal(memory.used, GRANULE);
    assert_int_equal(memory.free, 256 * MIB - GRANULE);
    assert_ok(nvmlDeviceGetPciInfo(device, &pci));
    assert_int_equal(pci.pciDeviceId, 0x233110de);
    assert_string_equal(pci.busId, "00000000:01:00.0");
    assert_int_equal(nvmlDeviceGetHandleByUUID("GPU-0", &device), NVML_ERROR_NOT_FOUND);
    assert_ok(nvmlShutdown());
}

static size_t limit(CUlimit which)
{
    size_t value;
    assert_ok(cuCtxGetLimit(&value, which));
    return value;
}

static void limits_last_as_long_as_their_context(void **state)
{
    (void)state;
    assert_ok(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4090));
    assert_int_equal(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, SIZE_MAX), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(limit(CU_LIMIT_STACK_SIZE), 4096);
    assert_int_equal(limit(CU_LIMIT_MALLOC_HEAP_SIZE), 8 * MIB);
    assert_int_equal(cuCtxSetLimit(CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH, 2),
                     CUDA_ERROR_UNSUPPORTED_LIMIT);
    assert_int_equal(cuCtxSetLimit(CU_LIMIT_MAX, 2), CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuDevicePrimaryCtxRelease(0));
    assert_ok(cuDevicePrimaryCtxRetain(&context, 0));
    assert_int_equal(limit(CU_LIMIT_STACK_SIZE), 1024);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_works_before_initialisation),
        cmocka_unit_test(a_bad_memory_size_fails_initialisation),
        cmocka_unit_test(discovery_starts_no_threads),
        DEVICE_TEST(the_device_has_a_multiprocessor_for_each_core),
        cmocka_unit_test(errors_have_their_names),
        DEVICE_TEST(each_thread_needs_a_current_context),
        DEVICE_TEST(the_last_release_destroys_what_the_context_holds),
        DEVICE_TEST(stale_and_mistyped_handles_are_refused),
        DEVICE_TEST(a_forked_child_has_no_driver),
        DEVICE_TEST(limits_last_as_long_as_their_context),
        DEVICE_TEST(nvml_sees_the_same_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
