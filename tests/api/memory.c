/* Device, pinned, registered and managed memory. */
#include <stdlib.h>

#include "fixture.h"

static void allocations_are_aligned_and_apart(void **state)
{
    (void)state;
    uint32_t *blocks[40];
    for (int i = 0; i < 40; i++) {
        size_t size = (size_t)4 << (i % 21);
        blocks[i] = device_alloc(size);
        assert_int_equal((uintptr_t)blocks[i] % 256, 0);
        assert_ok(cudaMemset(blocks[i], i, size));
    }
    for (int i = 0; i < 40; i++) {
        assert_words(blocks[i], (size_t)1 << (i % 21), 0x01010101u * i);
        device_free(blocks[i]);
    }
}

static void running_out_of_memory_is_not_fatal(void **state)
{
    (void)state;
    size_t available, total;
    void *memory;
    assert_ok(cudaMemGetInfo(&available, &total));
    assert_true(available > 0 && available < total);
    assert_fails(cudaMalloc(&memory, 4 * total), cudaErrorMemoryAllocation);
    assert_fails(cudaMalloc(&memory, SIZE_MAX - 100), cudaErrorMemoryAllocation);
    device_free(device_alloc(MEBIBYTE));
}

static void only_allocations_can_be_freed(void **state)
{
    (void)state;
    void *memory = device_alloc(1024);
    assert_ok(cudaFree(NULL));
    assert_ok(cudaFree(memory));
    assert_fails(cudaFree(memory), cudaErrorInvalidValue);
    assert_fails(cudaFreeHost(&memory), cudaErrorInvalidValue);
}

static void memset_writes_the_low_byte_over_its_range(void **state)
{
    (void)state;
    assert_ok(cudaMemset(words + 1, 0x1ab, 6));
    assert_ok(cudaMemset2D(words + 4, 8, 0xcd, 3, 2));
    const uint32_t expected[] = {0, 0xabababab, 0xabab, 0, 0xcdcdcd, 0, 0xcdcdcd, 0};
    device_read(pinned, words, sizeof expected);
    assert_memory_equal(pinned, expected, sizeof expected);
}

static void kernels_reach_pinned_memory_if_the_device_claims_it(void **state)
{
    (void)state;
    void *on_device;
    cudaError_t error = cudaHostGetDevicePointer(&on_device, pinned, 0);
    if (!device_attribute(cudaDevAttrCanMapHostMemory)) {
        assert_int_not_equal(error, cudaSuccess);
        assert_int_equal(cudaGetLastError(), error);
        return;
    }
    assert_ok(error);
    assert_ptr_equal(on_device, pinned);
    pinned[0] = 40;
    launch_add(pinned, 2, 1, 1, stream);
    assert_ok(cudaMemcpyAsync(words, pinned, 4, cudaMemcpyHostToDevice, stream));
    assert_ok(cudaStreamSynchronize(stream));
    assert_int_equal(pinned[0], 40 + by_kernel(2));
    assert_int_equal(device_word(words), 40 + by_kernel(2));
}

static void registered_memory_is_copied_in_stream_order(void **state)
{
    (void)state;
    uint32_t *host = aligned_alloc(4096, 8192);
    host[0] = 5;
    assert_ok(cudaHostRegister(host, 8192, cudaHostRegisterPortable));
    assert_fails(cudaHostRegister(host, 4096, 0), cudaErrorHostMemoryAlreadyRegistered);
    assert_ok(cudaMemcpyAsync(words, host, 4, cudaMemcpyHostToDevice, stream));
    launch_add(words, 1, 1, 1, stream);
    assert_ok(cudaMemcpyAsync(host + 1024, words, 4, cudaMemcpyDeviceToHost, stream));
    assert_ok(cudaStreamSynchronize(stream));
    assert_int_equal(host[1024], 5 + by_kernel(1));
    assert_ok(cudaHostUnregister(host));
    assert_fails(cudaHostUnregister(host), cudaErrorHostMemoryNotRegistered);
    free(host);
}

static void managed_memory_works_if_the_device_claims_it(void **state)
{
    (void)state;
    uint32_t *managed;
    cudaError_t error = cudaMallocManaged((void **)&managed, 4, cudaMemAttachGlobal);
    if (!device_attribute(cudaDevAttrManagedMemory)) {
        assert_fails(error, cudaErrorNotSupported);
        return;
    }
    assert_ok(error);
    *managed = 1;
    launch_add(managed, 2, 1, 1, NULL);
    assert_ok(cudaDeviceSynchronize());
    assert_int_equal(*managed, 1 + by_kernel(2));
    device_free(managed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(allocations_are_aligned_and_apart),
        RUNTIME_TEST(running_out_of_memory_is_not_fatal),
        RUNTIME_TEST(only_allocations_can_be_freed),
        RUNTIME_TEST(memset_writes_the_low_byte_over_its_range),
        RUNTIME_TEST(kernels_reach_pinned_memory_if_the_device_claims_it),
        RUNTIME_TEST(registered_memory_is_copied_in_stream_order),
        RUNTIME_TEST(managed_memory_works_if_the_device_claims_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
