/* NVML, and its agreement with CUDA. */
#include <nvml.h>
#include <stdio.h>
#include <string.h>

#include "fixture.h"

static struct cudaDeviceProp properties;
static char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];

/* Starts NVML, and finds CUDA's device 0 by its UUID. */
static nvmlDevice_t open_device(void)
{
    nvmlDevice_t device;
    assert_ok(cudaGetDeviceProperties(&properties, 0));
    const uint8_t *b = (const uint8_t *)properties.uuid.bytes;
    snprintf(uuid, sizeof uuid,
             "GPU-%02x%02x%02x%02x-%02x%02x-%02x%02x-%02x%02x-%02x%02x%02x%02x%02x%02x", b[0], b[1],
             b[2], b[3], b[4], b[5], b[6], b[7], b[8], b[9], b[10], b[11], b[12], b[13], b[14],
             b[15]);
    assert_ok(nvmlInit());
    assert_ok(nvmlDeviceGetHandleByUUID(uuid, &device));
    return device;
}

static void initialisation_is_counted_and_needs_no_cuda(void **state)
{
    (void)state;
    unsigned count;
    nvmlDevice_t device;
    assert_int_equal(nvmlDeviceGetCount(&count), NVML_ERROR_UNINITIALIZED);
    assert_ok(nvmlInit());
    assert_ok(nvmlInit());
    assert_ok(nvmlShutdown());
    assert_ok(nvmlDeviceGetCount(&count));
    assert_ok(nvmlDeviceGetHandleByIndex(count - 1, &device));
    assert_int_equal(nvmlDeviceGetHandleByIndex(count, &device), NVML_ERROR_INVALID_ARGUMENT);
    assert_ok(nvmlShutdown());
    assert_int_equal(nvmlDeviceGetCount(&count), NVML_ERROR_UNINITIALIZED);
    assert_true(strlen(nvmlErrorString(NVML_ERROR_UNINITIALIZED)) > 0);
}

static void a_device_has_the_same_identity_as_in_cuda(void **state)
{
    (void)state;
    nvmlDevice_t device = open_device(), absent;
    char text[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
    nvmlPciInfo_t pci;
    int major, minor;
    assert_ok(nvmlDeviceGetUUID(device, text, sizeof text));
    assert_string_equal(text, uuid);
    assert_int_equal(nvmlDeviceGetUUID(device, text, 8), NVML_ERROR_INSUFFICIENT_SIZE);
    assert_ok(nvmlDeviceGetName(device, text, sizeof text));
    assert_string_equal(text, properties.name);
    assert_ok(nvmlDeviceGetCudaComputeCapability(device, &major, &minor));
    assert_true(major == properties.major && minor == properties.minor);
    assert_ok(nvmlDeviceGetPciInfo(device, &pci));
    assert_int_equal(pci.bus, properties.pciBusID);
    assert_int_equal(pci.device, properties.pciDeviceID);
    assert_int_equal(nvmlDeviceGetHandleByUUID("GPU-00000000-0000-0000-0000-000000000000", &absent),
                     NVML_ERROR_NOT_FOUND);
    assert_ok(nvmlShutdown());
}

/* llama.cpp chooses by it how precisely to sum. */
static void a_device_has_a_brand(void **state)
{
    (void)state;
    nvmlDevice_t device = open_device();
    nvmlBrandType_t brand = NVML_BRAND_COUNT;
    assert_ok(nvmlDeviceGetBrand(device, &brand));
    assert_int_not_equal(brand, NVML_BRAND_COUNT);
    observe(brand);
    assert_int_equal(nvmlDeviceGetBrand(device, NULL), NVML_ERROR_INVALID_ARGUMENT);
    assert_ok(nvmlShutdown());
}

static void versions_agree_with_cuda(void **state)
{
    (void)state;
    char release[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    int from_nvml, from_cuda;
    assert_ok(nvmlInit());
    assert_ok(nvmlSystemGetDriverVersion(release, sizeof release));
    assert_non_null(strchr(release, '.'));
    assert_ok(nvmlSystemGetCudaDriverVersion(&from_nvml));
    assert_ok(cudaDriverGetVersion(&from_cuda));
    assert_int_equal(from_nvml, from_cuda);
    assert_ok(nvmlShutdown());
}

static void an_allocation_counts_as_used_memory(void **state)
{
    (void)state;
    const size_t size = 128 * MEBIBYTE;
    nvmlDevice_t device = open_device();
    nvmlMemory_t memory;
    void *allocation = device_alloc(size);
    assert_ok(nvmlDeviceGetMemoryInfo(device, &memory));
    assert_true(memory.total >= properties.totalGlobalMem);
    assert_true(memory.used >= size && memory.free <= memory.total - size);
    device_free(allocation);
    assert_ok(nvmlShutdown());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(initialisation_is_counted_and_needs_no_cuda),
        cmocka_unit_test(a_device_has_the_same_identity_as_in_cuda),
        cmocka_unit_test(a_device_has_a_brand),
        cmocka_unit_test(versions_agree_with_cuda),
        cmocka_unit_test(an_allocation_counts_as_used_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
