/* What can be set in a kernel, a function, a launch and a module, and how far each reaches. */
#include <cuda.h>

#include "fixture.h"
#include "sample_ptx.h"

#define SHARED_LIMIT CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES

static int attribute_of(CUfunction function, CUfunction_attribute attribute)
{
    int value;
    assert_ok(cuFuncGetAttribute(&value, attribute, function));
    return value;
}

static CUfunction function_of(CUkernel kernel)
{
    CUfunction function;
    assert_ok(cuKernelGetFunction(&function, kernel));
    return function;
}

static CUkernel load_kernel(CUlibrary *library)
{
    CUkernel kernel;
    assert_ok(cuLibraryLoadData(library, sample_ptx, NULL, NULL, 0, NULL, NULL, 0));
    assert_ok(cuLibraryGetKernel(&kernel, *library, "add"));
    return kernel;
}

static void a_kernels_attribute_reaches_every_function_that_has_none_of_its_own(void **state)
{
    (void)state;
    CUlibrary library;
    CUcontext context;
    CUkernel kernel = load_kernel(&library);
    CUfunction first = function_of(kernel);
    assert_ok(cuKernelSetAttribute(SHARED_LIMIT, 2000, kernel, 0));
    assert_ok(cuCtxCreate(&context, NULL, 0, 0));
    CUfunction second = function_of(kernel);
    assert_int_equal(attribute_of(second, SHARED_LIMIT), 2000);

    int value;
    assert_ok(cuFuncSetAttribute(second, SHARED_LIMIT, 100));
    assert_ok(cuKernelSetAttribute(SHARED_LIMIT, 3000, kernel, 0));
    assert_ok(cuKernelGetAttribute(&value, SHARED_LIMIT, kernel, 0));
    assert_int_equal(value, 3000);
    assert_int_equal(attribute_of(second, SHARED_LIMIT), 100);
    assert_ok(cuCtxDestroy(context));
    assert_int_equal(attribute_of(first, SHARED_LIMIT), 3000);
    assert_ok(cuLibraryUnload(library));
}

static void what_the_runtime_sets_in_a_kernel_outlasts_a_reset(void **state)
{
    (void)state;
    struct cudaFuncAttributes attributes;
    assert_ok(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    assert_ok(cudaDeviceReset());
    assert_ok(cudaFuncGetAttributes(&attributes, reverse));
    assert_int_equal(attributes.maxDynamicSharedSizeBytes, 60000);
    uint32_t *memory = device_alloc(256);
    assert_ok(cudaLaunchKernel(reverse, (dim3){1, 1, 1}, (dim3){64, 1, 1},
                               (void *[]){&memory, &(uint32_t){15000}}, 60000, NULL));
    assert_ok(cudaDeviceSynchronize());
    device_free(memory);
}

static void the_runtime_takes_a_librarys_kernel(void **state)
{
    (void)state;
    CUlibrary library;
    CUmodule module;
    CUkernel kernel = load_kernel(&library);
    struct cudaFuncAttributes attributes;
    assert_ok(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 500));
    assert_ok(cudaFuncSetCacheConfig(kernel, cudaFuncCachePreferShared));
    assert_ok(cudaFuncGetAttributes(&attributes, kernel));
    assert_int_equal(attributes.maxDynamicSharedSizeBytes, 500);
    void *arguments[] = {&(char){0}, &words, &(uint32_t){4}};
    assert_ok(launch(kernel, 8, arguments, 0));
    assert_ok(launch(function_of(kernel), 8, arguments, 0));
    assert_ok(cudaDeviceSynchronize());
    assert_words(words, 8, by_kernel(8));
    assert_ok(cuLibraryGetModule(&module, library));
    assert_int_equal(cuModuleUnload(module), CUDA_ERROR_NOT_PERMITTED);
    assert_ok(cuLibraryUnload(library));
}

static int resident_blocks(void)
{
    int blocks;
    assert_ok(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 32, 6000));
    return blocks;
}

static void a_preference_for_cache_leaves_room_for_fewer_blocks(void **state)
{
    (void)state;
    int unlimited = resident_blocks();
    assert_ok(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
    int fewest = resident_blocks();
    assert_in_range(fewest, 1, unlimited - 1);
    assert_ok(cudaFuncSetCacheConfig(add, cudaFuncCachePreferEqual));
    assert_in_range(resident_blocks(), fewest + 1, unlimited - 1);
    observe(resident_blocks());
    assert_ok(cudaFuncSetCacheConfig(add, cudaFuncCachePreferNone));
    assert_ok(cudaDeviceSetCacheConfig(cudaFuncCachePreferNone));
    assert_int_equal(resident_blocks(), unlimited);
}

static void occupancy_takes_no_notice_of_a_lowered_limit(void **state)
{
    (void)state;
    int before = resident_blocks();
    assert_ok(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 1000));
    assert_int_equal(resident_blocks(), before);
}

static cudaError_t launch_with(cudaLaunchAttribute attribute)
{
    cudaLaunchConfig_t config = {{1, 1, 1}, {8, 1, 1}, 0, stream, &attribute, 1};
    return cudaLaunchKernelExC(&config, add, (void *[]){&words, &(uint32_t){1}});
}

#define LAUNCH_WITH(name, ...) \
    launch_with((cudaLaunchAttribute){.id = cudaLaunchAttribute##name, __VA_ARGS__})

static void a_launch_takes_attributes_that_a_plain_one_satisfies(void **state)
{
    (void)state;
    assert_ok(LAUNCH_WITH(ClusterDimension, .val.clusterDim = {0, 0, 0}));
    assert_ok(LAUNCH_WITH(MemSyncDomain, .val.memSyncDomain = cudaLaunchMemSyncDomainRemote));
    assert_fails(LAUNCH_WITH(MemSyncDomain, .val.memSyncDomain = 2), cudaErrorInvalidValue);
    assert_fails(LAUNCH_WITH(SynchronizationPolicy, .val.syncPolicy = cudaSyncPolicySpin),
                 cudaErrorInvalidValue);
    assert_fails(LAUNCH_WITH(PreferredSharedMemoryCarveout, .val.sharedMemCarveout = 101),
                 cudaErrorInvalidValue);
    assert_fails(LAUNCH_WITH(LaunchCompletionEvent, .val.launchCompletionEvent = {NULL, 0}),
                 cudaErrorInvalidResourceHandle);
    assert_ok(cudaStreamSynchronize(stream));
    assert_words(words, 8, by_kernel(2));
}

static void a_launchs_event_does_not_complete_before_the_kernel_begins(void **state)
{
    (void)state;
    cudaEvent_t begun;
    assert_ok(cudaEventCreateWithFlags(&begun, cudaEventDisableTiming));
    /* A kernel's first launch may wait for the device. */
    assert_ok(LAUNCH_WITH(Priority, .val.priority = 0));
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(LAUNCH_WITH(LaunchCompletionEvent, .val.launchCompletionEvent = {begun, 0}));
    assert_int_equal(cudaEventQuery(begun), cudaErrorNotReady);
    gate_open(&gate);
    assert_ok(cudaStreamSynchronize(stream));
    assert_ok(cudaEventSynchronize(begun));
    assert_ok(cudaEventDestroy(begun));
}

static void a_kernel_node_has_every_attribute_that_nodes_can_have(void **state)
{
    (void)state;
    cudaStream_t urgent;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    assert_ok(cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, -1));
    assert_ok(cudaStreamBeginCapture(urgent, cudaStreamCaptureModeRelaxed));
    assert_ok(cudaLaunchCooperativeKernel(add, (dim3){1, 1, 1}, (dim3){8, 1, 1},
                                          (void *[]){&words, &(uint32_t){1}}, 0, urgent));
    assert_ok(cudaStreamEndCapture(urgent, &graph));
    assert_ok(cudaGraphGetNodes(graph, &node, &(size_t){1}));

    cudaLaunchAttributeValue value;
    assert_ok(cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributeCooperative, &value));
    assert_int_equal(value.cooperative, 1);
    assert_ok(cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributePriority, &value));
    assert_int_equal(value.priority, -1);
    for (int id = 0; id <= cudaLaunchAttributeNvlinkUtilCentricScheduling; id++)
        observe(cuGraphKernelNodeGetAttribute(node, id, &(CUlaunchAttributeValue){0}));
    assert_ok(cudaGraphDestroy(graph));
    assert_ok(cudaStreamDestroy(urgent));
}

static CUresult load_with(CUmodule *module, CUjit_option option, void **value)
{
    return cuModuleLoadDataEx(module, sample_ptx, 1, &option, value);
}

static void the_compilers_options_are_checked_heeded_and_answered(void **state)
{
    (void)state;
    CUmodule module;
    CUfunction function;
    char log[64];
    assert_int_equal(load_with(&module, 1000, &(void *){0}), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(load_with(&module, CU_JIT_ERROR_LOG_BUFFER, &(void *){log}),
                     CUDA_ERROR_INVALID_VALUE);

    union {
        void *value;
        float milliseconds;
    } elapsed = {.milliseconds = -1};
    assert_ok(load_with(&module, CU_JIT_WALL_TIME, &elapsed.value));
    assert_true(elapsed.milliseconds >= 0);
    assert_ok(cuModuleUnload(module));

    assert_ok(load_with(&module, CU_JIT_MAX_THREADS_PER_BLOCK, &(void *){(void *)128}));
    assert_ok(cuModuleGetFunction(&function, module, "add"));
    observe(attribute_of(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
    assert_ok(cuModuleUnload(module));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_kernels_attribute_reaches_every_function_that_has_none_of_its_own),
        cmocka_unit_test(what_the_runtime_sets_in_a_kernel_outlasts_a_reset),
        RUNTIME_TEST(the_runtime_takes_a_librarys_kernel),
        RUNTIME_TEST(a_preference_for_cache_leaves_room_for_fewer_blocks),
        RUNTIME_TEST(occupancy_takes_no_notice_of_a_lowered_limit),
        RUNTIME_TEST(a_launch_takes_attributes_that_a_plain_one_satisfies),
        RUNTIME_TEST(a_launchs_event_does_not_complete_before_the_kernel_begins),
        RUNTIME_TEST(a_kernel_node_has_every_attribute_that_nodes_can_have),
        RUNTIME_TEST(the_compilers_options_are_checked_heeded_and_answered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
