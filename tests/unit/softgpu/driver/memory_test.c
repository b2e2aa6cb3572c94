#include <errno.h>
#include <unistd.h>

#include "fixture.h"

static size_t free_memory(void)
{
    size_t available, total;
    assert_ok(cuMemGetInfo(&available, &total));
    return available;
}

static void a_free_hint_is_honoured_and_a_taken_one_is_not(void **state)
{
    (void)state;
    const CUdeviceptr hint = 0x200000000000;
    CUdeviceptr first, second;
    size_t before = free_memory();
    assert_ok(cuMemAddressReserve(&first, 1024 * GIB, 0, hint, 0));
    assert_ok(cuMemAddressReserve(&second, GRANULE, GIB, hint, 0));
    assert_int_equal(first, hint);
    assert_int_not_equal(second, hint);
    assert_int_equal(second % GIB, 0);
    assert_int_equal(free_memory(), before);
    assert_ok(cuMemAddressFree(first, 1024 * GIB));
    assert_ok(cuMemAddressFree(second, GRANULE));
}

static void device_addresses_are_out_of_the_callers_reach(void **state)
{
    (void)state;
    int ends[2];
    assert_ok(pipe(ends));
    assert_int_equal(write(ends[1], word, 4), -1);
    assert_int_equal(errno, EFAULT);
    close(ends[0]);
    close(ends[1]);
}

static void new_memory_holds_junk(void **state)
{
    (void)state;
    char *memory = device_alloc(64 * MIB);
    assert_int_not_equal(device_word(memory), 0);
    assert_int_not_equal(device_word(memory + MIB + 12), 0);
    assert_int_not_equal(device_word(memory + 64 * MIB - 4), 0);
}

static void memory_is_charged_until_released_and_unmapped(void **state)
{
    (void)state;
    size_t before = free_memory();
    CUmemGenericAllocationHandle handle;
    assert_int_equal(cuMemCreate(&handle, before + GRANULE, &on_device, 0),
                     CUDA_ERROR_OUT_OF_MEMORY);
    assert_logged("VGPU_SOFTWARE_MEMORY_MIB");
    void *memory = device_alloc(before);
    assert_int_equal(free_memory(), 0);
    device_free(memory);
    assert_int_equal(free_memory(), before);
}

static void neighbouring_mappings_are_one_range(void **state)
{
    (void)state;
    CUdeviceptr base;
    assert_ok(cuMemAddressReserve(&base, 3 * GRANULE, 0, 0, 0));
    map_new_memory(base + GRANULE, GRANULE);
    map_new_memory(base, GRANULE);
    assert_ok(cuMemsetD32Async(base + GRANULE - 8, 7, 4, NULL));
    assert_words((void *)(base + GRANULE - 8), 4, 7);
    assert_ok(set_access(base, GRANULE, CU_MEM_ACCESS_FLAGS_PROT_READ));
    assert_words((void *)(base + GRANULE - 8), 4, 7);

    assert_int_equal(cuMemUnmap(base, 3 * GRANULE), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemAddressFree(base, 3 * GRANULE), CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuMemUnmap(base, 2 * GRANULE));
    assert_int_equal(cuMemAddressFree(base, GRANULE), CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuMemAddressFree(base, 3 * GRANULE));
}

static void one_allocation_shows_at_two_addresses(void **state)
{
    (void)state;
    CUdeviceptr base;
    CUmemGenericAllocationHandle handle;
    assert_ok(cuMemAddressReserve(&base, 2 * GRANULE, 0, 0, 0));
    assert_ok(cuMemCreate(&handle, GRANULE, &on_device, 0));
    assert_ok(cuMemMap(base, GRANULE, 0, handle, 0));
    assert_ok(cuMemMap(base + GRANULE, GRANULE, 0, handle, 0));
    assert_int_equal(cuMemsetD32Async(base, 9, 1, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_ok(set_access(base, 2 * GRANULE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    assert_ok(cuMemsetD32Async(base, 9, 1, NULL));
    assert_int_equal(device_word((void *)(base + GRANULE)), 9);
    assert_ok(cuMemUnmap(base, 2 * GRANULE));
    assert_ok(cuMemRelease(handle));
    assert_int_equal(cuMemRelease(handle), CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuMemAddressFree(base, 2 * GRANULE));
}

static void bad_mappings_are_refused(void **state)
{
    (void)state;
    CUdeviceptr base = address_of(word);
    CUmemGenericAllocationHandle handle;
    assert_int_equal(cuMemCreate(&handle, MIB, &on_device, 0), CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuMemCreate(&handle, 2 * GRANULE, &on_device, 0));
    assert_int_equal(cuMemMap(base, 2 * GRANULE, 0, handle, 0), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemMap(base + GRANULE, 2 * GRANULE, 0, handle, 0), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemMap(base + GRANULE, GRANULE, 0, handle, 0), CUDA_ERROR_NOT_SUPPORTED);
    assert_int_equal(cuMemUnmap(base, MIB), CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuMemRelease(handle));
}

static void read_only_memory_cannot_be_written(void **state)
{
    (void)state;
    assert_ok(set_access(address_of(word), GRANULE, CU_MEM_ACCESS_FLAGS_PROT_READ));
    assert_int_equal(set_word(1, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemcpyHtoDAsync(address_of(word), "1", 1, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(device_word(word), 0);
}

static void queued_work_faults_on_memory_unmapped_since(void **state)
{
    (void)state;
    CUdeviceptr spare = address_of(word) + GRANULE;
    map_new_memory(spare, GRANULE);
    assert_ok(cuLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cuMemsetD8Async(spare, 0, 16, stream));
    assert_ok(cuMemUnmap(spare, GRANULE));
    gate_open(&gate);
    assert_int_equal(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_logged("a memset writes 16 bytes");
}

static void a_range_is_registered_once(void **state)
{
    (void)state;
    static char buffer[256];
    assert_int_equal(cuMemsetD8Async(address_of(buffer), 1, 8, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuMemHostRegister(buffer + 64, 64, 0));
    assert_int_equal(cuMemHostRegister(buffer, 65, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    assert_int_equal(cuMemHostRegister(word, 4, 0), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemHostRegister(NULL, 4, 0), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemFreeHost(buffer + 64), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemHostUnregister(buffer), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);

    assert_ok(cuLaunchHostFunc(stream, stall, NULL));
    assert_ok(cuMemsetD8Async(address_of(buffer + 64), 1, 64, stream));
    assert_ok(cuMemHostUnregister(buffer + 64));
    assert_int_equal(buffer[127], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(a_free_hint_is_honoured_and_a_taken_one_is_not),
        DEVICE_TEST(device_addresses_are_out_of_the_callers_reach),
        DEVICE_TEST(new_memory_holds_junk),
        DEVICE_TEST(memory_is_charged_until_released_and_unmapped),
        DEVICE_TEST(neighbouring_mappings_are_one_range),
        DEVICE_TEST(one_allocation_shows_at_two_addresses),
        DEVICE_TEST(bad_mappings_are_refused),
        DEVICE_TEST(read_only_memory_cannot_be_written),
        DEVICE_TEST(queued_work_faults_on_memory_unmapped_since),
        DEVICE_TEST(a_range_is_registered_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
