/* Three devices, of which CUDA_VISIBLE_DEVICES shows the third and the first. */
#include <nvml.h>
#include <stdlib.h>

#include "fixture.h"
#include "sample_ptx.h"

static const CUmemAllocationProp on_second = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location = {CU_MEM_LOCATION_TYPE_DEVICE, 1}};

static void bad_settings_fail_initialisation(void **state)
{
    (void)state;
    setenv("VGPU_SOFTWARE_MEMORY_MIB", "256", 1);
    const char *bad[] = {"0", "17", "two"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        setenv("VGPU_SOFTWARE_DEVICES", bad[i], 1);
        assert_int_equal(cuInit(0), CUDA_ERROR_INVALID_VALUE);
    }
    setenv("VGPU_SOFTWARE_DEVICES", "3", 1);
    setenv("CUDA_VISIBLE_DEVICES", "3", 1);
    assert_int_equal(cuInit(0), CUDA_ERROR_NO_DEVICE);
    setenv("CUDA_VISIBLE_DEVICES", "1,1", 1);
    assert_int_equal(cuInit(0), CUDA_ERROR_INVALID_DEVICE);
    setenv("CUDA_VISIBLE_DEVICES", "GPU-50f73c1d-8a62-4e05-9bd4-27e16c90af02,0", 1);
}

static void cuda_shows_the_chosen_devices_and_nvml_all(void **state)
{
    (void)state;
    int count, bus;
    assert_ok(cuDeviceGetCount(&count));
    assert_int_equal(count, 2);
    for (int i = 0; i < count; i++) {
        CUuuid uuid;
        assert_ok(cuDeviceGetUuid(&uuid, i));
        assert_int_equal(uuid.bytes[15], i ? 0 : 2);
        assert_ok(cuDeviceGetAttribute(&bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, i));
        assert_int_equal(bus, i ? 1 : 3);
    }
    unsigned all;
    assert_ok(nvmlInit());
    assert_ok(nvmlDeviceGetCount(&all));
    assert_int_equal(all, 3);
    for (unsigned i = 0; i < all; i++) {
        nvmlDevice_t device;
        nvmlMemory_t memory;
        assert_ok(nvmlDeviceGetHandleByIndex(i, &device));
        assert_ok(nvmlDeviceGetMemoryInfo(device, &memory));
        assert_int_equal(memory.used, i == 2 ? GRANULE : 0);
    }
}

static void copies_cross_devices_and_kernels_do_not(void **state)
{
    (void)state;
    CUdeviceptr far;
    CUmemGenericAllocationHandle handle;
    assert_ok(cuMemAddressReserve(&far, GRANULE, 0, 0, 0));
    assert_ok(cuMemCreate(&handle, GRANULE, &on_second, 0));
    assert_ok(cuMemMap(far, GRANULE, 0, handle, 0));
    assert_int_equal(set_access(far, GRANULE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE),
                     CUDA_ERROR_INVALID_DEVICE);
    CUmemAccessDesc access = {on_second.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    assert_ok(cuMemSetAccess(far, GRANULE, &access, 1));

    assert_ok(set_word(7, NULL));
    assert_ok(cuMemcpyDtoDAsync(far, address_of(word), sizeof *word, NULL));
    assert_int_equal(device_word((void *)far), 7);
    assert_ok(launch_add(load_kernel(sample_ptx, "add", NULL), (void *)far, 1, 1, 1, NULL));
    assert_int_equal(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void a_stream_waits_for_another_devices_event(void **state)
{
    (void)state;
    assert_ok(cuLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cuEventRecord(event, stream));
    CUcontext second;
    assert_ok(cuDevicePrimaryCtxRetain(&second, 1));
    assert_ok(cuCtxSetCurrent(second));
    assert_int_equal(cuEventRecord(event, NULL), CUDA_ERROR_INVALID_HANDLE);
    assert_ok(cuStreamWaitEvent(NULL, event, 0));
    assert_int_equal(cuStreamQuery(NULL), CUDA_ERROR_NOT_READY);
    gate_open(&gate);
    assert_ok(cuStreamSynchronize(NULL));
    assert_ok(cuCtxSetCurrent(context));
    assert_ok(cuDevicePrimaryCtxRelease(1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_settings_fail_initialisation),
        DEVICE_TEST(cuda_shows_the_chosen_devices_and_nvml_all),
        DEVICE_TEST(a_stream_waits_for_another_devices_event),
        DEVICE_TEST(copies_cross_devices_and_kernels_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
