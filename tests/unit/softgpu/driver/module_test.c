#include <lz4.h>
#include <string.h>
#include <zstd.h>

#include "fixture.h"
#include "sample_ptx.h"

enum {
    PACKED_LZ4 = 0x2000,
    PACKED_ZSTD = 0x8000,
};

/* A container with one entry of PTX. */
struct fatbin {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t entries_size;
    uint16_t kind, entry_version;
    uint32_t entry_header_size;
    uint64_t padded_size;
    uint32_t packed_size, unused[2], arch;
    uint64_t name, flags, reserved, unpacked_size;
    char payload[2048];
};

static struct fatbin pack(uint64_t flags)
{
    struct fatbin fatbin = {0xBA55ED50,
                            1,
                            16,
                            sizeof fatbin - 16,
                            .kind = 1,
                            .entry_header_size = 64,
                            .padded_size = sizeof fatbin.payload,
                            .arch = 75,
                            .flags = flags,
                            .unpacked_size = sizeof sample_ptx};
    if (flags == PACKED_ZSTD)
        fatbin.packed_size = (uint32_t)ZSTD_compress(fatbin.payload, sizeof fatbin.payload,
                                                     sample_ptx, sizeof sample_ptx, 1);
    else if (flags == PACKED_LZ4)
        fatbin.packed_size = (uint32_t)LZ4_compress_default(
            sample_ptx, fatbin.payload, sizeof sample_ptx, sizeof fatbin.payload);
    else
        memcpy(fatbin.payload, sample_ptx, sizeof sample_ptx);
    return fatbin;
}

static CUresult load(const void *image)
{
    CUmodule module;
    return cuModuleLoadDataEx(&module, image, 0, NULL, NULL);
}

static void fatbins_load_plain_or_packed(void **state)
{
    (void)state;
    const uint64_t packings[] = {0, PACKED_LZ4, PACKED_ZSTD};
    for (size_t i = 0; i < COUNT_OF(packings); i++) {
        struct fatbin fatbin = pack(packings[i]);
        assert_ok(launch_add(load_kernel((const char *)&fatbin, "add", NULL), word, 1, 1, 1, NULL));
    }
    assert_int_equal(device_word(word), 3);
}

static void damaged_and_oversized_fatbins_are_refused(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
        struct fatbin fatbin = pack(i ? PACKED_ZSTD : PACKED_LZ4);
        fatbin.unpacked_size = 100;
        assert_int_equal(load(&fatbin), CUDA_ERROR_INVALID_IMAGE);
        assert_logged("damaged");
        fatbin.unpacked_size = GIB + 1;
        assert_int_equal(load(&fatbin), CUDA_ERROR_INVALID_IMAGE);
        assert_logged("1 GiB");
    }
}

static void code_for_other_devices_is_refused(void **state)
{
    (void)state;
    struct fatbin fatbin = pack(0);
    fatbin.arch = 100;
    assert_int_equal(load(&fatbin), CUDA_ERROR_NO_BINARY_FOR_GPU);
    assert_logged("compute_90");
    assert_int_equal(load("\177ELF"), CUDA_ERROR_NO_BINARY_FOR_GPU);
    assert_int_equal(load(".version 8.8\n.target sm_120\n.address_size 64\n"),
                     CUDA_ERROR_INVALID_PTX);
    assert_logged("VGPU_SOFTWARE_CAPABILITY");
}

static void a_failed_load_fills_the_error_log(void **state)
{
    (void)state;
    CUmodule module;
    char log[8];
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_ERROR_LOG_BUFFER};
    void *values[] = {(void *)sizeof log, log};
    assert_int_equal(cuModuleLoadDataEx(&module, ".version of no PTX", 2, options, values),
                     CUDA_ERROR_INVALID_PTX);
    assert_int_equal(strlen(log), sizeof log - 1);
    assert_int_equal((size_t)values[0], sizeof log - 1);
    assert_logged(log);
}

static void a_kernel_has_one_handle_and_its_parameter_layout(void **state)
{
    (void)state;
    CUmodule module;
    CUfunction add = load_kernel(sample_ptx, "add", &module), again;
    assert_ok(cuModuleGetFunction(&again, module, "add"));
    assert_ptr_equal(again, add);
    assert_int_equal(cuModuleGetFunction(&again, module, "subtract"), CUDA_ERROR_NOT_FOUND);
    assert_logged("subtract");

    const size_t layout[3][2] = {{0, 1}, {8, 8}, {16, 4}};
    size_t found[2];
    for (size_t i = 0; i < 3; i++) {
        assert_ok(cuFuncGetParamInfo(add, i, &found[0], &found[1]));
        assert_memory_equal(found, layout[i], sizeof found);
    }
    assert_int_equal(cuFuncGetParamInfo(add, 3, &found[0], &found[1]), CUDA_ERROR_INVALID_VALUE);
}

static void variables_are_device_memory(void **state)
{
    (void)state;
    CUmodule module;
    CUdeviceptr address;
    size_t size;
    CUfunction add = load_kernel(sample_ptx, "add", &module);
    assert_ok(cuModuleGetGlobal(&address, &size, module, "primes"));
    assert_int_equal(size, 12);
    assert_int_equal(device_word((void *)(address + 8)), 5);
    assert_ok(cuModuleGetGlobal(&address, NULL, module, "bias"));
    assert_ok(cuMemsetD32Async(address, 40, 1, NULL));
    assert_ok(launch_add(add, word, 2, 1, 1, NULL));
    assert_int_equal(device_word(word), 42);
    assert_int_equal(cuModuleGetGlobal(&address, &size, module, "add"), CUDA_ERROR_NOT_FOUND);
}

static void queued_launches_outlive_their_module(void **state)
{
    (void)state;
    CUmodule module;
    CUfunction add = load_kernel(sample_ptx, "add", &module);
    assert_ok(cuLaunchHostFunc(NULL, stall, NULL));
    assert_ok(launch_add(add, word, 7, 1, 1, NULL));
    assert_ok(cuModuleUnload(module));
    assert_int_equal(launch_add(add, word, 7, 1, 1, NULL), CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(device_word(word), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(fatbins_load_plain_or_packed),
        DEVICE_TEST(damaged_and_oversized_fatbins_are_refused),
        DEVICE_TEST(code_for_other_devices_is_refused),
        DEVICE_TEST(a_failed_load_fills_the_error_log),
        DEVICE_TEST(a_kernel_has_one_handle_and_its_parameter_layout),
        DEVICE_TEST(variables_are_device_memory),
        DEVICE_TEST(queued_launches_outlive_their_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
