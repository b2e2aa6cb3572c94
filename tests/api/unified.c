/* Memory that both sides reach, pools, volumes, and what a pointer tells of itself. */
#include "fixture.h"

static enum cudaMemoryType type_of(const void *pointer)
{
    struct cudaPointerAttributes attributes;
    assert_ok(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
}

static void a_pointer_tells_its_kind_of_memory(void **state)
{
    (void)state;
    assert_int_equal(type_of(words + 9), cudaMemoryTypeDevice);
    assert_int_equal(type_of(pinned + 9), cudaMemoryTypeHost);
    assert_int_equal(type_of(&gate), cudaMemoryTypeUnregistered);
}

static void managed_memory_works_exactly_where_the_device_claims_it(void **state)
{
    (void)state;
    uint32_t *managed;
    if (!device_attribute(cudaDevAttrManagedMemory)) {
        assert_fails(cudaMallocManaged((void **)&managed, 256, cudaMemAttachGlobal),
                     cudaErrorNotSupported);
        return;
    }
    assert_ok(cudaMallocManaged((void **)&managed, 256, cudaMemAttachGlobal));
    assert_int_equal(type_of(managed), cudaMemoryTypeManaged);
    managed[0] = 40;
    struct cudaMemLocation device = {cudaMemLocationTypeDevice, 0};
    assert_ok(cudaMemPrefetchAsync(managed, 256, device, 0, stream));
    launch_add(managed, 2, 1, 1, stream);
    assert_ok(cudaMemcpyAsync(words, managed, 4, cudaMemcpyDeviceToDevice, stream));
    assert_ok(cudaStreamSynchronize(stream));
    assert_int_equal(managed[0], 40 + by_kernel(2));
    assert_words(words, 1, 40 + by_kernel(2));
    assert_ok(cudaFree(managed));
}

static uint64_t pool_figure(cudaMemPool_t pool, enum cudaMemPoolAttr attribute)
{
    uint64_t value;
    assert_ok(cudaMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

static void a_block_freed_in_a_busy_stream_is_not_lent_to_another(void **state)
{
    (void)state;
    uint32_t *first, *second;
    assert_ok(cudaMallocAsync((void **)&first, MEBIBYTE, stream));
    assert_ok(cudaMemsetAsync(first, 1, 256, stream));
    assert_ok(cudaLaunchHostFunc(stream, stall, NULL));
    assert_ok(cudaMemcpyAsync(words, first, 256, cudaMemcpyDeviceToDevice, stream));
    assert_ok(cudaFreeAsync(first, stream));
    assert_ok(cudaMallocAsync((void **)&second, MEBIBYTE, other_stream));
    assert_ok(cudaMemsetAsync(second, 2, 256, other_stream));
    assert_ok(cudaFreeAsync(second, other_stream));
    assert_ok(cudaDeviceSynchronize());
    assert_words(words, 64, 0x01010101);
}

static void a_pool_keeps_up_to_its_threshold_until_it_is_trimmed(void **state)
{
    (void)state;
    cudaMemPool_t pool;
    struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                          .location = {cudaMemLocationTypeDevice, 0}};
    assert_ok(cudaMemPoolCreate(&pool, &properties));
    assert_ok(
        cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &(uint64_t){UINT64_MAX}));
    for (int round = 0; round < 200; round++) {
        void *memory;
        assert_ok(cudaMallocFromPoolAsync(&memory, 4 * MEBIBYTE, pool, stream));
        assert_int_equal(pool_figure(pool, cudaMemPoolAttrUsedMemCurrent), 4 * MEBIBYTE);
        assert_ok(cudaFreeAsync(memory, stream));
    }
    assert_ok(cudaStreamSynchronize(stream));
    assert_int_equal(pool_figure(pool, cudaMemPoolAttrUsedMemCurrent), 0);
    assert_in_range(pool_figure(pool, cudaMemPoolAttrReservedMemCurrent), 1, 64 * MEBIBYTE);
    assert_ok(cudaMemPoolTrimTo(pool, 0));
    assert_int_equal(pool_figure(pool, cudaMemPoolAttrReservedMemCurrent), 0);
    assert_ok(cudaMemPoolDestroy(pool));
}

static void a_3d_copy_moves_only_its_box(void **state)
{
    (void)state;
    char box[2][2][3] = {{"ab", "cd"}, {"ef", "gh"}}, whole[3][4][5];
    struct cudaPitchedPtr volume;
    struct cudaExtent all = {5, 4, 3};
    assert_ok(cudaMalloc3D(&volume, all));
    assert_ok(cudaMemset3D(volume, '.', all));
    assert_ok(cudaMemcpy3D(&(struct cudaMemcpy3DParms){.srcPtr = {box, 3, 3, 2},
                                                       .dstPtr = volume,
                                                       .dstPos = {3, 1, 1},
                                                       .extent = {2, 2, 2},
                                                       .kind = cudaMemcpyHostToDevice}));
    assert_ok(cudaMemcpy3D(&(struct cudaMemcpy3DParms){.srcPtr = volume,
                                                       .dstPtr = {whole, 5, 5, 4},
                                                       .extent = all,
                                                       .kind = cudaMemcpyDeviceToHost}));
    assert_memory_equal(whole,
                        "...................."
                        "........ab...cd....."
                        "........ef...gh.....",
                        sizeof whole);
    assert_ok(cudaFree(volume.ptr));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_pointer_tells_its_kind_of_memory),
        RUNTIME_TEST(managed_memory_works_exactly_where_the_device_claims_it),
        RUNTIME_TEST(a_block_freed_in_a_busy_stream_is_not_lent_to_another),
        RUNTIME_TEST(a_pool_keeps_up_to_its_threshold_until_it_is_trimmed),
        RUNTIME_TEST(a_3d_copy_moves_only_its_box),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
