/* Reserving addresses and mapping memory into them, as a growing pool does. */
#include <cuda.h>

#include "fixture.h"

static const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                               .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};

static size_t granularity(void)
{
    size_t size;
    assert_ok(
        cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
    return size;
}

static void map(CUdeviceptr address, size_t size, CUmemGenericAllocationHandle handle)
{
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    assert_ok(cuMemMap(address, size, 0, handle, 0));
    assert_ok(cuMemSetAccess(address, size, &access, 1));
}

static void a_pool_grows_in_place(void **state)
{
    (void)state;
    const size_t reserved = (size_t)32 << 30, step = granularity();
    CUdeviceptr pool;
    assert_ok(cuMemAddressReserve(&pool, reserved, 0, 0, 0));
    for (size_t used = 0; used < 3 * step; used += step) {
        CUmemGenericAllocationHandle handle;
        assert_ok(cuMemCreate(&handle, step, &properties, 0));
        map(pool + used, step, handle);
        assert_ok(cuMemRelease(handle));
        assert_ok(cudaMemset((void *)(pool + used), 1, step));
    }
    uint32_t *across_a_seam = (uint32_t *)(pool + step) - 100;
    launch_add(across_a_seam, 1, 2, 100, NULL);
    assert_words(across_a_seam, 200, 0x01010101 + by_kernel(1));
    assert_ok(cuMemUnmap(pool, 3 * step));
    assert_ok(cuMemAddressFree(pool, reserved));
}

static void memory_may_be_made_ready_for_export(void **state)
{
    (void)state;
    CUmemAllocationProp exportable = properties;
    CUmemGenericAllocationHandle handle;
    exportable.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    assert_ok(cuMemCreate(&handle, granularity(), &exportable, 0));
    assert_ok(cuMemRelease(handle));
}

static void memory_keeps_its_bytes_at_any_address(void **state)
{
    (void)state;
    const size_t size = granularity();
    CUdeviceptr base;
    CUmemGenericAllocationHandle handle;
    assert_ok(cuMemAddressReserve(&base, 2 * size, 0, 0, 0));
    assert_ok(cuMemCreate(&handle, size, &properties, 0));
    map(base, size, handle);
    device_write((void *)base, &(uint32_t){42}, 4);
    map(base + size, size, handle);
    unsigned flags;
    assert_ok(cuMemHostGetFlags(&flags, (void *)base));
    assert_int_equal(flags, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    assert_ok(cuMemUnmap(base, size));
    assert_int_equal(device_word((void *)(base + size)), 42);
    assert_ok(cuMemUnmap(base + size, size));
    assert_ok(cuMemRelease(handle));
    assert_ok(cuMemAddressFree(base, 2 * size));
}

static void bad_sizes_and_overlaps_are_refused(void **state)
{
    (void)state;
    const size_t size = granularity();
    size_t available, total;
    CUdeviceptr base;
    CUmemGenericAllocationHandle handle;
    assert_ok(cuMemGetInfo(&available, &total));
    assert_int_equal(cuMemCreate(&handle, 4096, &properties, 0), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemCreate(&handle, (total / size + 1) * size, &properties, 0),
                     CUDA_ERROR_OUT_OF_MEMORY);
    assert_int_equal(cuMemAddressReserve(&base, size, 3 * size, 0, 0), CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuMemAddressReserve(&base, size, 0, 0, 0));
    assert_ok(cuMemCreate(&handle, size, &properties, 0));
    map(base, size, handle);
    assert_int_equal(cuMemMap(base, size, 0, handle, 0), CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuMemUnmap(base, size));
    assert_ok(cuMemRelease(handle));
    assert_ok(cuMemAddressFree(base, size));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_pool_grows_in_place),
        RUNTIME_TEST(memory_may_be_made_ready_for_export),
        RUNTIME_TEST(memory_keeps_its_bytes_at_any_address),
        RUNTIME_TEST(bad_sizes_and_overlaps_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
