/* Which of a fatbin's entries a device gets. CMakeLists.txt lists what each fatbin holds. */
#include <cuda.h>

#include "fixture.h"

extern const unsigned long long hopper_code[], hopper_code_and_specific_ptx[], hopper_codes[],
    hopper_ptxs[], specific_ptx[], newest_ptx[], spread_of_ptx[], other_codes_and_ptx[];

enum {
    NONE = 0
};

/* As support/target.cu numbers them. */
static unsigned device_target(void)
{
    return device_attribute(cudaDevAttrComputeCapabilityMajor) * 100 +
           device_attribute(cudaDevAttrComputeCapabilityMinor) * 10;
}

static unsigned chosen_target(const void *fatbin)
{
    CUmodule module;
    CUdeviceptr variable;
    CUresult status = cuModuleLoadData(&module, fatbin);
    if (status == CUDA_ERROR_NO_BINARY_FOR_GPU)
        return NONE;
    assert_ok(status);
    assert_ok(cuModuleGetGlobal(&variable, NULL, module, "target"));
    unsigned target = device_word((void *)variable);
    assert_ok(cuModuleUnload(module));
    observe(target);
    return target;
}

/* A device may report 9.0 and run only PTX. */
static bool runs_hopper_code(void)
{
    return chosen_target(hopper_code) == 900;
}

static void the_nearest_ptx_that_is_not_newer_than_the_device_is_compiled(void **state)
{
    (void)state;
    unsigned device = device_target();
    assert_int_equal(chosen_target(spread_of_ptx), device >= 1000  ? 1000
                                                   : device >= 870 ? 870
                                                                   : 750);
    assert_int_equal(chosen_target(newest_ptx), device >= 1210 ? 1210 : NONE);
}

static void machine_code_of_other_families_gives_way_to_ptx(void **state)
{
    (void)state;
    unsigned device = device_target();
    assert_int_equal(chosen_target(other_codes_and_ptx),
                     device == 890 || device == 1100 ? device : 750);
}

static void specific_ptx_is_for_one_architecture(void **state)
{
    (void)state;
    assert_int_equal(chosen_target(specific_ptx), device_target() == 900 ? 901 : NONE);
}

static void hardware_prefers_a_specific_target(void **state)
{
    (void)state;
    bool is_hopper = runs_hopper_code();
    assert_int_equal(chosen_target(hopper_codes), is_hopper ? 901 : NONE);
    assert_int_equal(chosen_target(hopper_ptxs), is_hopper                ? 901
                                                 : device_target() >= 900 ? 900
                                                                          : NONE);
}

static void machine_code_beats_more_specific_ptx(void **state)
{
    (void)state;
    assert_int_equal(chosen_target(hopper_code_and_specific_ptx),
                     runs_hopper_code() ? 900 : chosen_target(specific_ptx));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(the_nearest_ptx_that_is_not_newer_than_the_device_is_compiled),
        RUNTIME_TEST(machine_code_of_other_families_gives_way_to_ptx),
        RUNTIME_TEST(specific_ptx_is_for_one_architecture),
        RUNTIME_TEST(hardware_prefers_a_specific_target),
        RUNTIME_TEST(machine_code_beats_more_specific_ptx),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
