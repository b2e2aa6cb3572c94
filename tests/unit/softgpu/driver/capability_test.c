/* The device at compute capability 12.0, and the variable that asks for it. */
#include <nvml.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "fixture.h"

#define VARIABLE "VGPU_SOFTWARE_CAPABILITY"

/* Gives 0 for a refusal, and 1 if the default stands. */
static unsigned arch_from(const char *typed)
{
    struct software_settings settings = {.arch = 1};
    struct error error;
    setenv(VARIABLE, typed, 1);
    if (settings_for_software(&settings, &error))
        return settings.arch;
    assert_non_null(strstr(error.text, "Set it to 9.0 or 12.0"));
    return 0;
}

static void it_is_read_as_users_type_it(void **state)
{
    (void)state;
    static const struct {
        const char *typed;
        unsigned arch;
    } cases[] = {
        {"12.0", 120},   {"12", 120},    {"120", 120},         {" 12.0\r", 120}, {"'12,0'", 120},
        {"sm_120", 120}, {"SM120", 120}, {"compute_120", 120}, {"9", 90},        {"sm_90", 90},
        {"", 1},         {" ", 1},       {"8.6", 0},           {"12.1", 0},      {"1200", 0},
        {"sm_", 0},      {"-12", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(arch_from(cases[i].typed), cases[i].arch);
    assert_int_equal(cuInit(0), CUDA_ERROR_INVALID_VALUE);
    setenv(VARIABLE, "12.0", 1);
}

static int attribute(CUdevice_attribute which)
{
    int value;
    assert_ok(cuDeviceGetAttribute(&value, which, 0));
    return value;
}

static void attributes_and_nvml_follow_it(void **state)
{
    (void)state;
    assert_int_equal(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR), 12);
    assert_int_equal(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR), 0);
    assert_int_equal(attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR), 1536);
    assert_int_equal(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN), 99 * KIB);
    nvmlDevice_t device;
    nvmlPciInfo_t pci;
    assert_ok(nvmlInit());
    assert_ok(nvmlDeviceGetHandleByIndex(0, &device));
    assert_ok(nvmlDeviceGetPciInfo(device, &pci));
    assert_int_equal(pci.pciDeviceId, 0x2b8510de);
    assert_ok(nvmlShutdown());
}

static void kernels_are_held_to_its_limits(void **state)
{
    (void)state;
    CUmodule module;
    CUfunction kernel = load_kernel(
        ".version 9.4\n.target sm_120a\n.address_size 64\n.entry k() { ret; }", "k", &module);
    CUfunction_attribute shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    assert_ok(cuFuncSetAttribute(kernel, shared, 99 * KIB));
    assert_int_equal(cuFuncSetAttribute(kernel, shared, 99 * KIB + 1), CUDA_ERROR_INVALID_VALUE);
    static const int cases[][3] = {{32, 0, 24}, {512, 0, 3}, {32, 49 * KIB, 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int blocks;
        assert_ok(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, kernel, cases[i][0],
                                                                       cases[i][1], 0));
        assert_int_equal(blocks, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_read_as_users_type_it),
        DEVICE_TEST(attributes_and_nvml_follow_it),
        DEVICE_TEST(kernels_are_held_to_its_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
