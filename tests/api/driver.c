/* The basics of the driver API, and how it mixes with the runtime. */
#include <cuda.h>
#include <string.h>

#include "fixture.h"
#include "sample_ptx.h"

static void nothing_works_before_initialisation(void **state)
{
    (void)state;
    int count;
    assert_int_equal(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
    assert_int_equal(cuInit(1), CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuInit(0));
    assert_ok(cuDeviceGetCount(&count));
    assert_true(count >= 1);
}

static void memory_needs_a_current_context(void **state)
{
    (void)state;
    CUcontext context, current;
    CUdeviceptr memory;
    assert_ok(cuInit(0));
    assert_int_equal(cuMemAlloc(&memory, 256), CUDA_ERROR_INVALID_CONTEXT);
    assert_ok(cuDevicePrimaryCtxRetain(&context, 0));
    assert_ok(cuCtxPushCurrent(context));
    assert_ok(cuMemAlloc(&memory, 256));
    assert_ok(cuCtxPopCurrent(&current));
    assert_ptr_equal(current, context);
    assert_ok(cuCtxGetCurrent(&current));
    assert_null(current);
    assert_ok(cuCtxPushCurrent(context));
    assert_ok(cuMemFree(memory));
    assert_ok(cuCtxSetCurrent(NULL));
    assert_ok(cuDevicePrimaryCtxRelease(0));
}

static void errors_have_names_and_descriptions(void **state)
{
    (void)state;
    const char *text;
    assert_ok(cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &text));
    assert_string_equal(text, "CUDA_ERROR_OUT_OF_MEMORY");
    assert_ok(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text));
    assert_true(strlen(text) > 0);
    assert_int_equal(cuGetErrorString((CUresult)12345, &text), CUDA_ERROR_INVALID_VALUE);
    assert_null(text);
}

static void the_runtime_uses_the_primary_context_of_the_same_device(void **state)
{
    (void)state;
    CUdevice device;
    CUcontext primary, current;
    struct cudaDeviceProp properties;
    char name[256];
    CUuuid uuid;
    size_t total;
    int major;
    assert_ok(cuDeviceGet(&device, 0));
    assert_ok(cuDevicePrimaryCtxRetain(&primary, device));
    assert_ok(cuCtxGetCurrent(&current));
    assert_ptr_equal(current, primary);
    assert_ok(cuDevicePrimaryCtxRelease(device));

    assert_ok(cudaGetDeviceProperties(&properties, 0));
    assert_ok(cuDeviceGetName(name, sizeof name, device));
    assert_ok(cuDeviceGetUuid(&uuid, device));
    assert_ok(cuDeviceTotalMem(&total, device));
    assert_ok(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    assert_int_equal(major, properties.major);
    assert_string_equal(name, properties.name);
    assert_memory_equal(&uuid, &properties.uuid, sizeof uuid);
    assert_int_equal(total, properties.totalGlobalMem);
}

static void the_runtimes_memory_streams_and_events_are_the_drivers(void **state)
{
    (void)state;
    uint32_t found[3];
    assert_ok(cuLaunchHostFunc(stream, stall, NULL));
    assert_ok(cuMemsetD32Async((uintptr_t)words, 0x11223344, 2, stream));
    assert_ok(cuMemsetD16Async((uintptr_t)words, 0x5566, 1, stream));
    assert_ok(cuMemcpyDtoDAsync((uintptr_t)(words + 2), (uintptr_t)words, 4, stream));
    assert_ok(cuEventRecord(event, stream));
    assert_ok(cudaEventSynchronize(event));
    assert_ok(cuMemcpyDtoH(found, (uintptr_t)words, sizeof found));
    const uint32_t expected[] = {0x11225566, 0x11223344, 0x11225566};
    assert_memory_equal(found, expected, sizeof expected);
    assert_int_equal(cuEventRecord(NULL, stream), CUDA_ERROR_INVALID_HANDLE);
}

static void ptx_loads_and_runs_with_either_form_of_arguments(void **state)
{
    (void)state;
    CUmodule module;
    CUfunction function;
    CUdeviceptr bias;
    size_t offset, size;
    uint32_t amount = 2, hundred = 100;
    assert_ok(cuModuleLoadData(&module, sample_ptx));
    assert_int_equal(cuModuleGetFunction(&function, module, "absent"), CUDA_ERROR_NOT_FOUND);
    assert_ok(cuModuleGetFunction(&function, module, "add"));
    assert_ok(cuFuncGetParamInfo(function, 2, &offset, &size));
    assert_true(offset == 16 && size == 4);
    assert_ok(cuModuleGetGlobal(&bias, &size, module, "bias"));
    assert_ok(cuMemcpyHtoD(bias, &hundred, size));

    assert_ok(cuLaunchKernel(function, 2, 1, 1, 8, 1, 1, 0, NULL,
                             (void *[]){&amount, &words, &amount}, NULL));
    uint64_t packed[] = {0, (uintptr_t)words, 30};
    size = 20;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    assert_ok(cuLaunchKernel(function, 1, 1, 1, 16, 1, 1, 0, NULL, NULL, extra));
    assert_ok(cuCtxSynchronize());
    assert_words(words, 16, by_kernel(232));
    assert_ok(cuModuleUnload(module));
}

static void bad_ptx_fails_to_load_and_says_why(void **state)
{
    (void)state;
    static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                              ".visible .entry broken()\n{\n  levitate.b32;\n  ret;\n}\n";
    CUmodule module;
    CUfunction function;
    char log[1024] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    assert_int_equal(
        cuModuleLoadDataEx(&module, ".version 7.0\n.target sm_75\n.nonsense\n", 2, options, values),
        CUDA_ERROR_INVALID_PTX);
    assert_true(strlen(log) > 0);
    assert_in_range((size_t)values[1], strlen(log), strlen(log) + 1);

    /* With lazy loading, a kernel's own faults may wait until it is asked for. */
    CUresult result = cuModuleLoadData(&module, ptx);
    if (!result)
        result = cuModuleGetFunction(&function, module, "broken");
    assert_int_equal(result, CUDA_ERROR_INVALID_PTX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_works_before_initialisation),
        cmocka_unit_test(memory_needs_a_current_context),
        cmocka_unit_test(errors_have_names_and_descriptions),
        RUNTIME_TEST(the_runtime_uses_the_primary_context_of_the_same_device),
        RUNTIME_TEST(the_runtimes_memory_streams_and_events_are_the_drivers),
        RUNTIME_TEST(ptx_loads_and_runs_with_either_form_of_arguments),
        RUNTIME_TEST(bad_ptx_fails_to_load_and_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
