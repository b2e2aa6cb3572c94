/* What the driver says of a pointer, for each kind of memory. */
#include <cuda.h>

#include "fixture.h"
#include "sample_ptx.h"

#define ATTRIBUTE(name) CU_POINTER_ATTRIBUTE_##name

static uint64_t ask(CUpointer_attribute attribute, CUdeviceptr address)
{
    uint64_t alone = 0, listed = 0;
    assert_ok(cuPointerGetAttribute(&alone, attribute, address));
    assert_ok(cuPointerGetAttributes(1, &attribute, (void *[]){&listed}, address));
    assert_int_equal(alone, listed);
    return alone;
}

static void assert_describes(CUdeviceptr start, size_t size)
{
    CUdeviceptr last = start + size - 1;
    assert_int_equal(ask(ATTRIBUTE(RANGE_START_ADDR), last), start);
    assert_int_equal(ask(ATTRIBUTE(RANGE_SIZE), last), size);
    assert_int_equal(ask(ATTRIBUTE(MAPPED), last), 1);
    assert_int_equal(ask(ATTRIBUTE(ACCESS_FLAGS), last), ATTRIBUTE(ACCESS_FLAG_READWRITE));
    assert_int_equal(ask(ATTRIBUTE(ALLOWED_HANDLE_TYPES), last), 0);
    assert_int_equal(ask(ATTRIBUTE(SYNC_MEMOPS), last), ask(ATTRIBUTE(IS_MANAGED), last));
    assert_int_equal(ask(ATTRIBUTE(BUFFER_ID), last), ask(ATTRIBUTE(BUFFER_ID), start));
    assert_int_not_equal(ask(ATTRIBUTE(BUFFER_ID), last),
                         ask(ATTRIBUTE(BUFFER_ID), (CUdeviceptr)words));
    assert_int_not_equal(ask(ATTRIBUTE(MEMORY_BLOCK_ID), last), 0);
    uint64_t base = ask(ATTRIBUTE(MAPPING_BASE_ADDR), last);
    assert_true(base <= start && last - base < ask(ATTRIBUTE(MAPPING_SIZE), last));
    assert_in_range(ask(ATTRIBUTE(IS_LEGACY_CUDA_IPC_CAPABLE), last), 0, 1);
    assert_in_range(ask(ATTRIBUTE(IS_GPU_DIRECT_RDMA_CAPABLE), last), 0, 1);
    assert_in_range(ask(ATTRIBUTE(IS_HW_DECOMPRESS_CAPABLE), last), 0, 1);
}

static void every_kind_of_memory_has_every_attribute(void **state)
{
    (void)state;
    CUdeviceptr plain, pooled, variable, managed;
    void *host;
    CUmodule module;
    assert_ok(cuMemAlloc(&plain, 900));
    assert_describes(plain, 900);
    assert_ok(cuMemAllocAsync(&pooled, 800, stream));
    assert_describes(pooled, 800);
    assert_ok(cuMemAllocHost(&host, 700));
    assert_describes((CUdeviceptr)host, 700);
    assert_ok(cuModuleLoadData(&module, sample_ptx));
    assert_ok(cuModuleGetGlobal(&variable, NULL, module, "primes"));
    assert_describes(variable, 12);
    if (device_attribute(cudaDevAttrManagedMemory)) {
        assert_ok(cuMemAllocManaged(&managed, 600, CU_MEM_ATTACH_GLOBAL));
        assert_describes(managed, 600);
        assert_ok(cuMemFree(managed));
    }

    unsigned type;
    assert_int_equal(cuPointerGetAttribute(&type, ATTRIBUTE(MEMORY_TYPE), (CUdeviceptr)host + 700),
                     CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuModuleUnload(module));
    assert_ok(cuMemFreeHost(host));
    assert_ok(cuMemFreeAsync(pooled, stream));
    assert_ok(cuMemFree(plain));
}

static void a_new_allocation_takes_nothing_over_from_one_at_its_address(void **state)
{
    (void)state;
    uint64_t ids[6];
    for (size_t i = 0; i < 6; i++) {
        CUdeviceptr memory;
        assert_ok(i < 3 ? cuMemAlloc(&memory, 512) : cuMemAllocAsync(&memory, 512, stream));
        ids[i] = ask(ATTRIBUTE(BUFFER_ID), memory);
        for (size_t earlier = 0; earlier < i; earlier++)
            assert_int_not_equal(ids[i], ids[earlier]);
        assert_int_equal(ask(ATTRIBUTE(SYNC_MEMOPS), memory), 0);
        assert_ok(cuPointerSetAttribute(&(unsigned){1}, ATTRIBUTE(SYNC_MEMOPS), memory));
        assert_int_equal(ask(ATTRIBUTE(SYNC_MEMOPS), memory), 1);
        assert_ok(i < 3 ? cuMemFree(memory) : cuMemFreeAsync(memory, stream));
    }
}

static void a_reservation_is_described_by_what_is_mapped_there(void **state)
{
    (void)state;
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    size_t unit, size;
    CUdeviceptr range, start;
    CUmemGenericAllocationHandle physical;
    assert_ok(cuMemGetAllocationGranularity(&unit, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    assert_ok(cuMemAddressReserve(&range, 3 * unit, 0, 0, 0));
    assert_ok(cuMemCreate(&physical, unit, &kind, 0));
    CUdeviceptr first = range + unit, second = first + unit;
    assert_ok(cuMemMap(first, unit, 0, physical, 0));
    assert_ok(cuMemMap(second, unit, 0, physical, 0));

    unsigned mapped = 1;
    assert_int_equal(cuPointerGetAttribute(&mapped, ATTRIBUTE(MAPPED), range),
                     CUDA_ERROR_INVALID_VALUE);
    assert_ok(
        cuPointerGetAttributes(2, (CUpointer_attribute[]){ATTRIBUTE(MAPPED), ATTRIBUTE(RANGE_SIZE)},
                               (void *[]){&mapped, &size}, range));
    assert_int_equal(mapped, 0);
    assert_int_equal(size, 3 * unit);
    assert_int_equal(cuMemGetAddressRange(&start, &size, range), CUDA_ERROR_NOT_FOUND);

    assert_ok(cuMemSetAccess(second, unit,
                             &(CUmemAccessDesc){kind.location, CU_MEM_ACCESS_FLAGS_PROT_READ}, 1));
    assert_int_equal(ask(ATTRIBUTE(ACCESS_FLAGS), first), ATTRIBUTE(ACCESS_FLAG_NONE));
    assert_int_equal(ask(ATTRIBUTE(ACCESS_FLAGS), second), ATTRIBUTE(ACCESS_FLAG_READ));
    assert_int_equal(ask(ATTRIBUTE(RANGE_START_ADDR), second), range);
    assert_int_equal(ask(ATTRIBUTE(MAPPING_BASE_ADDR), second + 1), second);
    assert_int_equal(ask(ATTRIBUTE(MEMORY_BLOCK_ID), first),
                     ask(ATTRIBUTE(MEMORY_BLOCK_ID), second));
    assert_int_not_equal(ask(ATTRIBUTE(BUFFER_ID), first), ask(ATTRIBUTE(BUFFER_ID), second));
    assert_ok(cuMemGetAddressRange(&start, &size, second + 1));
    assert_int_equal(start, second);
    assert_int_equal(size, unit);

    assert_ok(cuMemUnmap(first, 2 * unit));
    assert_ok(cuMemRelease(physical));
    assert_ok(cuMemAddressFree(range, 3 * unit));
}

static void assert_fill_and_copy_wait(CUdeviceptr memory)
{
    atomic_int ended = 0;
    assert_ok(cuLaunchHostFunc(NULL, stall, NULL));
    assert_ok(cuLaunchHostFunc(NULL, count_call, &ended));
    assert_ok(cuMemsetD8(memory, 1, 64));
    assert_int_equal(ended, 1);
    assert_ok(cuLaunchHostFunc(NULL, stall, NULL));
    assert_ok(cuLaunchHostFunc(NULL, count_call, &ended));
    assert_ok(cuMemcpyDtoD(memory + 64, memory, 64));
    assert_int_equal(ended, 2);
}

static void fills_and_copies_wait_where_the_memory_or_the_context_asks_for_that(void **state)
{
    (void)state;
    assert_ok(cuPointerSetAttribute(&(unsigned){1}, ATTRIBUTE(SYNC_MEMOPS), (CUdeviceptr)words));
    assert_fill_and_copy_wait((CUdeviceptr)words);

    CUcontext context;
    CUdeviceptr memory;
    assert_ok(cuCtxCreate(&context, NULL, CU_CTX_SYNC_MEMOPS, 0));
    assert_ok(cuMemAlloc(&memory, 128));
    assert_fill_and_copy_wait(memory);
    assert_ok(cuCtxDestroy(context));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(every_kind_of_memory_has_every_attribute),
        RUNTIME_TEST(a_new_allocation_takes_nothing_over_from_one_at_its_address),
        RUNTIME_TEST(a_reservation_is_described_by_what_is_mapped_there),
        RUNTIME_TEST(fills_and_copies_wait_where_the_memory_or_the_context_asks_for_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
