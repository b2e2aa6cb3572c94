/* Finding devices, their properties, and the runtime's record of errors. */
#include <string.h>

#include "fixture.h"

static void flags_can_be_set_before_first_use(void **state)
{
    (void)state;
    unsigned flags;
    assert_ok(cudaSetDeviceFlags(cudaDeviceScheduleSpin));
    assert_ok(cudaGetDeviceFlags(&flags));
    assert_int_equal(flags & cudaDeviceScheduleMask, cudaDeviceScheduleSpin);
}

static void only_existing_devices_can_be_chosen(void **state)
{
    (void)state;
    int count, current = -1;
    struct cudaDeviceProp properties;
    assert_ok(cudaGetDeviceCount(&count));
    assert_true(count >= 1);
    assert_ok(cudaSetDevice(0));
    assert_fails(cudaSetDevice(count), cudaErrorInvalidDevice);
    assert_fails(cudaSetDevice(-1), cudaErrorInvalidDevice);
    assert_fails(cudaGetDeviceProperties(&properties, count), cudaErrorInvalidDevice);
    assert_ok(cudaGetDevice(&current));
    assert_int_equal(current, 0);
}

static void driver_and_runtime_are_cuda_13_or_later(void **state)
{
    (void)state;
    int driver, runtime;
    assert_ok(cudaDriverGetVersion(&driver));
    assert_ok(cudaRuntimeGetVersion(&runtime));
    assert_true(driver >= 13000);
    assert_int_equal(runtime / 1000, 13);
}

static void properties_agree_with_attributes(void **state)
{
    (void)state;
    struct cudaDeviceProp device;
    assert_ok(cudaGetDeviceProperties(&device, 0));
    const struct {
        size_t value;
        enum cudaDeviceAttr attribute;
    } pairs[] = {
        {device.major, cudaDevAttrComputeCapabilityMajor},
        {device.minor, cudaDevAttrComputeCapabilityMinor},
        {device.multiProcessorCount, cudaDevAttrMultiProcessorCount},
        {device.maxThreadsDim[2], cudaDevAttrMaxBlockDimZ},
        {device.maxGridSize[0], cudaDevAttrMaxGridDimX},
        {device.sharedMemPerBlockOptin, cudaDevAttrMaxSharedMemoryPerBlockOptin},
        {device.sharedMemPerMultiprocessor, cudaDevAttrMaxSharedMemoryPerMultiprocessor},
        {device.integrated, cudaDevAttrIntegrated},
        {device.managedMemory, cudaDevAttrManagedMemory},
        {device.cooperativeLaunch, cudaDevAttrCooperativeLaunch},
        {device.pciBusID, cudaDevAttrPciBusId},
    };
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        assert_int_equal(pairs[i].value, device_attribute(pairs[i].attribute));
    assert_true(strlen(device.name) > 0);
    assert_int_equal(device.warpSize, 32);
    assert_int_equal(device.maxThreadsPerBlock, 1024);
    assert_int_equal(device.sharedMemPerBlock, 48 * 1024);
    assert_true(device.unifiedAddressing);
}

static void a_device_is_not_its_own_peer(void **state)
{
    (void)state;
    int possible = -1;
    assert_ok(cudaDeviceCanAccessPeer(&possible, 0, 0));
    assert_int_equal(possible, 0);
    assert_fails(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessUnsupported);
    assert_fails(cudaDeviceDisablePeerAccess(0), cudaErrorPeerAccessNotEnabled);
}

static void *take_last_error(void *error)
{
    *(cudaError_t *)error = cudaGetLastError();
    return NULL;
}

static void the_last_error_stays_with_its_thread_until_taken(void **state)
{
    (void)state;
    cudaError_t elsewhere;
    assert_int_equal(cudaSetDevice(-1), cudaErrorInvalidDevice);
    assert_ok(cudaSetDevice(0));
    on_another_thread(take_last_error, &elsewhere);
    assert_ok(elsewhere);
    assert_int_equal(cudaPeekAtLastError(), cudaErrorInvalidDevice);
    assert_int_equal(cudaGetLastError(), cudaErrorInvalidDevice);
    assert_ok(cudaGetLastError());
}

static void errors_have_names_and_descriptions(void **state)
{
    (void)state;
    assert_string_equal(cudaGetErrorName(cudaErrorMemoryAllocation), "cudaErrorMemoryAllocation");
    assert_string_not_equal(cudaGetErrorString(cudaErrorMemoryAllocation),
                            cudaGetErrorString(cudaSuccess));
    assert_string_equal(cudaGetErrorString((cudaError_t)12345), "unrecognized error code");
}

static void a_reset_device_starts_afresh(void **state)
{
    (void)state;
    for (int round = 0; round < 2; round++) {
        uint32_t total;
        assert_ok(set_up(NULL));
        assert_ok(launch(scale_total, 1, NULL, 0));
        assert_ok(cudaMemcpyFromSymbol(&total, total_symbol(), 4, 0, cudaMemcpyDeviceToHost));
        assert_int_equal(total, kernels_run() ? 21 : 7);
        assert_ok(cudaDeviceReset());
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_can_be_set_before_first_use),
        cmocka_unit_test(only_existing_devices_can_be_chosen),
        cmocka_unit_test(driver_and_runtime_are_cuda_13_or_later),
        cmocka_unit_test(properties_agree_with_attributes),
        cmocka_unit_test(a_device_is_not_its_own_peer),
        cmocka_unit_test(the_last_error_stays_with_its_thread_until_taken),
        cmocka_unit_test(errors_have_names_and_descriptions),
        cmocka_unit_test(a_reset_device_starts_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
