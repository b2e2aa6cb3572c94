/* Contexts of the program's own, libraries, old queries, and looking functions up by name. */
#include <cuda.h>
#include <dlfcn.h>

#include "fixture.h"
#include "sample_ptx.h"

static void a_created_context_is_current_until_it_takes_its_memory_along(void **state)
{
    (void)state;
    CUcontext before, created, current, owner;
    CUdeviceptr memory;
    assert_ok(cuCtxGetCurrent(&before));
    assert_ok(cuCtxCreate(&created, NULL, CU_CTX_SCHED_YIELD, 0));
    assert_ok(cuCtxGetCurrent(&current));
    assert_ptr_equal(current, created);
    unsigned flags;
    assert_ok(cuCtxGetFlags(&flags));
    assert_int_equal(flags & CU_CTX_SCHED_MASK, CU_CTX_SCHED_YIELD);

    assert_ok(cuMemAlloc(&memory, 256));
    assert_ok(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, memory));
    assert_ptr_equal(owner, created);
    assert_ok(cudaMemsetAsync((void *)memory, 0, 256, cudaStreamPerThread));
    launch_add((uint32_t *)memory, 9, 1, 64, cudaStreamPerThread);
    assert_words((void *)memory, 64, by_kernel(9));

    assert_ok(cuCtxDestroy(created));
    assert_ok(cuCtxGetCurrent(&current));
    assert_ptr_equal(current, before);
    assert_int_equal(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, memory),
                     CUDA_ERROR_INVALID_VALUE);
    launch_add(words, 2, 1, 64, cudaStreamPerThread);
    assert_words(words, 64, by_kernel(2));
}

static void occupancy_needs_a_current_context(void **state)
{
    (void)state;
    CUcontext context;
    CUfunction function;
    int blocks, threads;
    assert_ok(cudaGetFuncBySymbol(&function, add));
    assert_ok(cuCtxPopCurrent(&context));
    assert_int_equal(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, 32, 0),
                     CUDA_ERROR_INVALID_CONTEXT);
    assert_int_equal(cuOccupancyMaxPotentialBlockSize(&blocks, &threads, function, NULL, 0, 0),
                     CUDA_ERROR_INVALID_CONTEXT);
    assert_ok(cuCtxPushCurrent(context));
}

static void a_stack_of_contexts_has_no_fixed_depth(void **state)
{
    (void)state;
    CUcontext context, popped;
    assert_ok(cuCtxGetCurrent(&context));
    for (int i = 0; i < 1000; i++)
        assert_ok(cuCtxPushCurrent(context));
    for (int i = 0; i < 1000; i++) {
        assert_ok(cuCtxPopCurrent(&popped));
        assert_ptr_equal(popped, context);
    }
    assert_ok(cuCtxSynchronize());
}

static void the_first_form_of_a_push_takes_only_a_context_that_is_on_no_stack(void **state)
{
    (void)state;
    CUresult (*push)(CUcontext) = dlsym(RTLD_DEFAULT, "cuCtxPushCurrent");
    CUcontext created;
    assert_ok(cuCtxCreate(&created, NULL, 0, 0));
    assert_int_equal(push(created), CUDA_ERROR_INVALID_CONTEXT);
    assert_ok(cuCtxPopCurrent(NULL));
    assert_ok(push(created));
    assert_ok(cuCtxDestroy(created));
}

static void the_first_form_of_a_pop_leaves_a_primary_context_that_others_hold(void **state)
{
    (void)state;
    CUresult (*pop)(CUcontext *) = dlsym(RTLD_DEFAULT, "cuCtxPopCurrent");
    CUcontext primary, current;
    assert_ok(cuDevicePrimaryCtxRetain(&primary, 0));
    assert_ok(pop(NULL));
    assert_ok(cuCtxGetCurrent(&current));
    assert_ptr_equal(current, primary);
    assert_ok(cuDevicePrimaryCtxRelease(0));
    assert_ok(pop(NULL));
    assert_ok(cuCtxGetCurrent(&current));
    assert_null(current);
    assert_ok(cuCtxPushCurrent(primary));
}

static void the_first_form_of_a_reset_releases_the_context(void **state)
{
    (void)state;
    CUresult (*reset)(CUdevice) = dlsym(RTLD_DEFAULT, "cuDevicePrimaryCtxReset");
    CUresult (*release)(CUdevice) = dlsym(RTLD_DEFAULT, "cuDevicePrimaryCtxRelease");
    CUcontext primary;
    assert_ok(cuInit(0));
    assert_ok(cuDevicePrimaryCtxRetain(&primary, 0));
    assert_ok(cuDevicePrimaryCtxRetain(&primary, 0));
    assert_ok(reset(0));
    assert_ok(cuDevicePrimaryCtxRelease(0));
    assert_int_equal(cuDevicePrimaryCtxRelease(0), CUDA_ERROR_INVALID_CONTEXT);
    assert_ok(release(0));
}

static void a_limit_reads_back_as_set(void **state)
{
    (void)state;
    size_t stack;
    assert_ok(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    assert_ok(cuCtxGetLimit(&stack, CU_LIMIT_STACK_SIZE));
    assert_int_equal(stack, 4096);
    assert_int_equal(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, (size_t)1 << 46), CUDA_ERROR_INVALID_VALUE);
}

static void the_limit_on_shared_memory_can_only_be_read(void **state)
{
    (void)state;
    size_t bytes;
    assert_ok(cuCtxGetLimit(&bytes, CU_LIMIT_SHMEM_SIZE));
    assert_int_equal(bytes, device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
    assert_int_equal(cuCtxSetLimit(CU_LIMIT_SHMEM_SIZE, bytes), CUDA_ERROR_NOT_PERMITTED);
}

static void a_librarys_kernel_launches_in_place_of_a_function(void **state)
{
    (void)state;
    CUlibrary library;
    CUkernel kernel;
    CUdeviceptr bias;
    const char *name;
    assert_ok(cuLibraryLoadData(&library, sample_ptx, NULL, NULL, 0, NULL, NULL, 0));
    assert_int_equal(cuLibraryGetKernel(&kernel, library, "subtract"), CUDA_ERROR_NOT_FOUND);
    assert_ok(cuLibraryGetKernel(&kernel, library, "add"));
    assert_ok(cuKernelGetName(&name, kernel));
    assert_string_equal(name, "add");
    assert_ok(cuLibraryGetGlobal(&bias, NULL, library, "bias"));
    assert_ok(cuMemsetD32Async(bias, 30, 1, stream));

    void *arguments[] = {&(char){0}, &words, &(uint32_t){12}};
    assert_ok(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 8, 1, 1, 0, stream, arguments, NULL));
    assert_ok(cuStreamSynchronize(stream));
    assert_words(words, 8, by_kernel(42));

    int grid, block;
    assert_ok(cuOccupancyMaxPotentialBlockSize(&grid, &block, (CUfunction)kernel, NULL, 0, 256));
    observe(grid);
    observe(block);
    assert_in_range(block, 32, 256);
    assert_true(grid >= device_attribute(cudaDevAttrMultiProcessorCount));
    assert_ok(cuLibraryUnload(library));
}

static void *look_up(const char *name, int version, cuuint64_t flags,
                     CUdriverProcAddressQueryResult expected)
{
    void *function = &function;
    CUdriverProcAddressQueryResult result;
    assert_ok(cuGetProcAddress(name, &function, version, flags, &result));
    assert_int_equal(result, expected);
    assert_int_equal(function != NULL, expected == CU_GET_PROC_ADDRESS_SUCCESS);
    return function;
}

static void a_look_up_gives_the_signature_of_the_version_asked_for(void **state)
{
    (void)state;
    const struct {
        int version;
        const char *symbol;
    } forms[] = {{11030, "cuCtxCreate_v2"}, {12040, "cuCtxCreate_v3"}, {13000, "cuCtxCreate_v4"}};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        assert_ptr_equal(look_up("cuCtxCreate", forms[i].version, 0, CU_GET_PROC_ADDRESS_SUCCESS),
                         dlsym(RTLD_DEFAULT, forms[i].symbol));
    look_up("cuLibraryLoadData", 11080, 0, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    look_up("cuLevitate", 13000, 0, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);

    void *through_runtime;
    assert_ok(cudaGetDriverEntryPointByVersion("cuMemAlloc", &through_runtime, 12000,
                                               cudaEnableLegacyStream, NULL));
    assert_ptr_equal(through_runtime, look_up("cuMemAlloc", 12000, 0, CU_GET_PROC_ADDRESS_SUCCESS));
}

static void a_per_thread_look_up_takes_null_for_the_threads_stream(void **state)
{
    (void)state;
    CUresult (*query)(CUstream, CUstreamCaptureStatus *) =
        look_up("cuStreamIsCapturing", 13000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM,
                CU_GET_PROC_ADDRESS_SUCCESS);
    CUstreamCaptureStatus capture;
    assert_ok(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeRelaxed));
    assert_ok(query(NULL, &capture));
    assert_int_equal(capture, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    assert_ok(cudaGraphExecDestroy(finish_capture(cudaStreamPerThread)));
}

static void the_old_queries_agree_with_the_attributes(void **state)
{
    (void)state;
    CUresult (*get_properties)(CUdevprop *, CUdevice) =
        dlsym(RTLD_DEFAULT, "cuDeviceGetProperties");
    CUdevprop properties;
    assert_ok(get_properties(&properties, 0));
    assert_int_equal(properties.SIMDWidth, 32);
    assert_int_equal(properties.maxThreadsDim[2], device_attribute(cudaDevAttrMaxBlockDimZ));
    assert_int_equal(properties.sharedMemPerBlock,
                     device_attribute(cudaDevAttrMaxSharedMemoryPerBlock));

    char address[32];
    int device = -1;
    assert_ok(cudaDeviceGetPCIBusId(address, sizeof address, 0));
    assert_ok(cudaDeviceGetByPCIBusId(&device, address));
    assert_int_equal(device, 0);
    assert_fails(cudaDeviceGetByPCIBusId(&device, "fffe:fe:1e.0"), cudaErrorInvalidDevice);
}

static void note_callback(cudaStream_t from, cudaError_t status, void *matched)
{
    *(bool *)matched = from == stream && status == cudaSuccess;
}

static void a_callback_is_told_its_stream_and_status(void **state)
{
    (void)state;
    bool matched = false;
    assert_ok(cudaStreamAddCallback(stream, note_callback, &matched, 0));
    assert_ok(cudaStreamSynchronize(stream));
    assert_true(matched);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        /* Before the runtime holds the context too. */
        cmocka_unit_test(the_first_form_of_a_reset_releases_the_context),
        RUNTIME_TEST(a_created_context_is_current_until_it_takes_its_memory_along),
        RUNTIME_TEST(occupancy_needs_a_current_context),
        RUNTIME_TEST(a_stack_of_contexts_has_no_fixed_depth),
        RUNTIME_TEST(the_first_form_of_a_push_takes_only_a_context_that_is_on_no_stack),
        RUNTIME_TEST(the_first_form_of_a_pop_leaves_a_primary_context_that_others_hold),
        RUNTIME_TEST(a_limit_reads_back_as_set),
        RUNTIME_TEST(the_limit_on_shared_memory_can_only_be_read),
        RUNTIME_TEST(a_librarys_kernel_launches_in_place_of_a_function),
        RUNTIME_TEST(a_look_up_gives_the_signature_of_the_version_asked_for),
        RUNTIME_TEST(a_per_thread_look_up_takes_null_for_the_threads_stream),
        RUNTIME_TEST(the_old_queries_agree_with_the_attributes),
        RUNTIME_TEST(a_callback_is_told_its_stream_and_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
