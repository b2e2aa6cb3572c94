/* Looking up functions by name and version, and the names and texts of errors. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <string.h>

#include "check.h"

#define PER_THREAD CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM

static void assert_finds(const char *name, int version, unsigned flags, const char *symbol)
{
    void *function = &function;
    CUdriverProcAddressQueryResult result;
    assert_ok(cuGetProcAddress(name, &function, version, flags, &result));
    assert_ptr_equal(function, symbol ? dlsym(RTLD_DEFAULT, symbol) : NULL);
    assert_int_equal(result, symbol ? CU_GET_PROC_ADDRESS_SUCCESS
                                    : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
}

static void per_thread_variants_begin_with_cuda_7(void **state)
{
    (void)state;
    assert_finds("cuMemcpy2D", 3010, 0, "cuMemcpy2D");
    assert_finds("cuMemcpy2D", 6050, 0, "cuMemcpy2D_v2");
    assert_finds("cuMemcpy2D", 6050, PER_THREAD, NULL);
    assert_finds("cuMemcpy2D", 7000, PER_THREAD, "cuMemcpy2D_v2_ptds");
    assert_finds("cuMemcpy2D", 7000, PER_THREAD | CU_GET_PROC_ADDRESS_LEGACY_STREAM,
                 "cuMemcpy2D_v2_ptds");
    assert_finds("cuMemAlloc", 6050, PER_THREAD, "cuMemAlloc_v2");
}

static void the_runtime_starts_the_driver_whose_function_it_gives(void **state)
{
    (void)state;
    CUresult (*count_devices)(int *);
    int count = 0;
    assert_int_equal(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
    assert_ok(cudaGetDriverEntryPointByVersion("cuDeviceGetCount", (void **)&count_devices, 12000,
                                               cudaEnableDefault, NULL));
    assert_ok(count_devices(&count));
    assert_true(count > 0);
}

static void the_driver_and_the_runtime_describe_an_error_alike(void **state)
{
    (void)state;
    for (int code = 0; code <= CUDA_ERROR_UNKNOWN; code++) {
        const char *name, *text;
        if (!strncmp(cudaGetErrorName(code), "cuda", 4) && !cuGetErrorName(code, &name)) {
            assert_ok(cuGetErrorString(code, &text));
            assert_string_equal(text, cudaGetErrorString(code));
            observe_as(name, code);
            observe_as(text, code);
        }
    }
}

static void an_unknown_table_is_an_invalid_value(void **state)
{
    (void)state;
    const void *table;
    assert_int_equal(cuGetExportTable(&table, &(CUuuid){{1}}), CUDA_ERROR_INVALID_VALUE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_runtime_starts_the_driver_whose_function_it_gives),
        cmocka_unit_test(per_thread_variants_begin_with_cuda_7),
        cmocka_unit_test(the_driver_and_the_runtime_describe_an_error_alike),
        cmocka_unit_test(an_unknown_table_is_an_invalid_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
