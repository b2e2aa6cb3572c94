/* Memory pools: what they outlive, when they give memory back, and who may use it next. */
#include <cuda.h>
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"

#define STEP ((size_t)32 * MEBIBYTE)

static cudaMemPool_t create_pool(size_t cap, uint64_t threshold)
{
    cudaMemPool_t pool;
    struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                          .location = {cudaMemLocationTypeDevice, 0},
                                          .maxSize = cap};
    assert_ok(cudaMemPoolCreate(&pool, &properties));
    assert_ok(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    return pool;
}

static uint64_t figure(cudaMemPool_t pool, enum cudaMemPoolAttr attribute)
{
    uint64_t value;
    assert_ok(cudaMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

static uint64_t reserved(cudaMemPool_t pool)
{
    return figure(pool, cudaMemPoolAttrReservedMemCurrent);
}

static void *take(cudaMemPool_t pool, size_t size, cudaStream_t in)
{
    void *memory;
    assert_ok(cudaMallocFromPoolAsync(&memory, size, pool, in));
    return memory;
}

/* With 0, no policy is on. */
static void allow_only(cudaMemPool_t pool, enum cudaMemPoolAttr allowed)
{
    for (enum cudaMemPoolAttr policy = cudaMemPoolReuseFollowEventDependencies;
         policy <= cudaMemPoolReuseAllowInternalDependencies; policy++)
        assert_ok(cudaMemPoolSetAttribute(pool, policy, &(int){policy == allowed}));
}

static void finish(cudaMemPool_t pool, void *memory, cudaStream_t in)
{
    assert_ok(cudaFreeAsync(memory, in));
    assert_ok(cudaDeviceSynchronize());
    assert_ok(cudaMemPoolDestroy(pool));
}

static uint32_t *pooled_word(uint32_t value)
{
    uint32_t *word;
    assert_ok(cudaMallocAsync((void **)&word, sizeof *word, NULL));
    device_write(word, &value, sizeof value);
    return word;
}

static void assert_survived(uint32_t *word, uint32_t value)
{
    uint32_t *plain = device_copy_of(&(uint32_t){~value}, sizeof value);
    uint32_t *pooled = pooled_word(~value);
    assert_int_equal(device_word(word), value);
    assert_ok(cudaFreeAsync(word, NULL));
    assert_ok(cudaFreeAsync(pooled, NULL));
    assert_int_equal(device_word(plain), ~value);
    device_free(plain);
}

static void pool_memory_outlives_every_end_of_a_context(void **state)
{
    (void)state;
    CUcontext context;
    assert_ok(cuInit(0));
    assert_ok(cuDevicePrimaryCtxRetain(&context, 0));
    assert_ok(cuCtxSetCurrent(context));
    CUdeviceptr address;
    assert_ok(cuMemAllocAsync(&address, sizeof(uint32_t), NULL));
    assert_ok(cuMemsetD32(address, 1, 1));
    assert_ok(cuCtxSynchronize());
    assert_ok(cuDevicePrimaryCtxRelease(0));
    assert_survived((uint32_t *)address, 1);

    uint32_t *word = pooled_word(2);
    assert_ok(cudaDeviceReset());
    assert_survived(word, 2);

    assert_ok(cuCtxCreate(&context, NULL, 0, 0));
    word = pooled_word(3);
    assert_ok(cudaDeviceSynchronize());
    assert_ok(cuCtxDestroy(context));
    assert_survived(word, 3);
}

static void a_reset_keeps_a_pool_and_finishes_its_frees(void **state)
{
    (void)state;
    cudaMemPool_t keeping = create_pool(0, UINT64_MAX), releasing = create_pool(0, 0), current;
    assert_ok(cudaDeviceSetMemPool(0, keeping));
    void *kept = take(keeping, STEP, NULL);
    assert_ok(cudaFreeAsync(kept, NULL));
    assert_ok(cudaFreeAsync(take(releasing, STEP, NULL), NULL));
    assert_ok(cudaFreeAsync(device_alloc(4), NULL));
    assert_ok(cudaDeviceReset());
    assert_ok(cudaDeviceGetMemPool(&current, 0));
    assert_ptr_equal(current, keeping);
    assert_int_equal(reserved(releasing), 0);
    assert_ptr_equal(take(keeping, STEP, NULL), kept);
    finish(keeping, kept, NULL);
    assert_ok(cudaMemPoolDestroy(releasing));
}

static void the_runtime_resets_nothing_under_a_context_of_the_programs_own(void **state)
{
    (void)state;
    uint32_t *in_primary = device_copy_of(&(uint32_t){1}, 4);
    CUcontext own;
    assert_ok(cuCtxCreate(&own, NULL, 0, 0));
    uint32_t *in_own = device_copy_of(&(uint32_t){2}, 4);
    assert_ok(cudaDeviceReset());
    assert_int_equal(device_word(in_own), 2);
    assert_ok(cuCtxDestroy(own));
    assert_int_equal(device_word(in_primary), 1);
    device_free(in_primary);
}

static void frees_wait_for_no_stream(void **state)
{
    (void)state;
    cudaMemPool_t pool = create_pool(0, 0);
    void *pooled = take(pool, STEP, other_stream), *plain = device_alloc(4);
    device_write(pooled, &(int){0}, sizeof(int));
    assert_ok(cudaDeviceSynchronize());
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cudaFree(pooled));
    assert_int_equal(reserved(pool), 0);
    assert_ok(cudaMemcpyAsync(words, plain, 4, cudaMemcpyDeviceToDevice, stream));
    assert_ok(cudaFreeAsync(plain, stream));
    gate_open(&gate);
    assert_ok(cudaStreamSynchronize(stream));
    assert_fails(cudaFree(plain), cudaErrorInvalidValue);
    assert_ok(cudaMemPoolDestroy(pool));
}

static void managed_and_pinned_memory_can_be_freed_in_a_stream(void **state)
{
    (void)state;
    void *managed, *locked;
    assert_ok(cudaMallocHost(&locked, 4));
    assert_ok(cudaFreeAsync(locked, stream));
    assert_ok(cudaStreamSynchronize(stream));
    assert_fails(cudaFreeHost(locked), cudaErrorInvalidValue);
    if (!device_attribute(cudaDevAttrManagedMemory))
        return;
    assert_ok(cudaMallocManaged(&managed, 4, cudaMemAttachGlobal));
    assert_ok(cudaFreeAsync(managed, stream));
    assert_ok(cudaStreamSynchronize(stream));
    assert_fails(cudaFree(managed), cudaErrorInvalidValue);
}

static void a_sync_releases_memory_and_a_query_does_not(void **state)
{
    (void)state;
    cudaMemPool_t pool = create_pool(0, 0);
    assert_ok(cudaFreeAsync(take(pool, STEP, stream), stream));
    assert_ok(cudaEventRecord(event, stream));
    while (cudaEventQuery(event) == cudaErrorNotReady)
        (void)cudaGetLastError();
    assert_int_equal(reserved(pool), STEP);
    assert_ok(cudaEventSynchronize(event));
    assert_int_equal(reserved(pool), 0);
    assert_ok(cudaMemPoolDestroy(pool));
}

static void trimming_leaves_what_it_is_told_to_and_watermarks_restart_from_there(void **state)
{
    (void)state;
    cudaMemPool_t pool = create_pool(0, UINT64_MAX);
    void *blocks[4];
    for (size_t i = 0; i < 4; i++)
        blocks[i] = take(pool, STEP, stream);
    for (size_t i = 1; i < 4; i++)
        assert_ok(cudaFreeAsync(blocks[i], stream));
    assert_ok(cudaStreamSynchronize(stream));
    assert_ok(cudaMemPoolTrimTo(pool, STEP + 1));
    assert_int_equal(reserved(pool), 2 * STEP);
    assert_int_equal(figure(pool, cudaMemPoolAttrReservedMemHigh), 4 * STEP);
    assert_ok(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReservedMemHigh, &(uint64_t){0}));
    assert_ok(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &(uint64_t){0}));
    assert_int_equal(figure(pool, cudaMemPoolAttrReservedMemHigh), 2 * STEP);
    assert_int_equal(figure(pool, cudaMemPoolAttrUsedMemHigh), STEP);
    finish(pool, blocks[0], stream);
}

static void a_cap_holds_and_its_memory_serves_any_size(void **state)
{
    (void)state;
    cudaMemPool_t pool = create_pool(STEP, 0);
    void *blocks[32], *refused;
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    for (size_t i = 0; i < 32; i++)
        blocks[i] = take(pool, MEBIBYTE, stream);
    assert_fails(cudaMallocFromPoolAsync(&refused, 1, pool, stream), cudaErrorMemoryAllocation);
    for (size_t i = 0; i < 32; i++)
        assert_ok(cudaFreeAsync(blocks[i * 7 % 32], stream));
    void *whole = take(pool, STEP, stream);
    assert_int_equal(reserved(pool), STEP);
    gate_open(&gate);
    finish(pool, whole, stream);
}

static void a_destroyed_pools_memory_lasts_until_it_is_freed(void **state)
{
    (void)state;
    cudaMemPool_t pool = create_pool(0, UINT64_MAX), current, usual;
    size_t before, after, total;
    assert_ok(cudaDeviceSetMemPool(0, pool));
    uint32_t *word = pooled_word(7);
    assert_ok(cudaMemPoolDestroy(pool));
    assert_ok(cudaDeviceGetMemPool(&current, 0));
    assert_ok(cudaDeviceGetDefaultMemPool(&usual, 0));
    assert_ptr_equal(current, usual);
    assert_int_equal(device_word(word), 7);
    assert_ok(cudaMemGetInfo(&before, &total));
    assert_ok(cudaFreeAsync(word, NULL));
    assert_ok(cudaDeviceSynchronize());
    assert_ok(cudaMemGetInfo(&after, &total));
    assert_true(after > before);
}

/* Frees all that a new pool has, behind a copy from it that the gate holds back. */
static void *free_behind_gate(cudaMemPool_t pool, cudaStream_t in)
{
    void *memory = take(pool, STEP, in);
    assert_ok(cudaMemsetAsync(memory, 1, 4, in));
    assert_ok(cudaLaunchHostFunc(in, gate_hold, &gate));
    assert_ok(cudaMemcpyAsync(words, memory, 4, cudaMemcpyDeviceToDevice, in));
    assert_ok(cudaFreeAsync(memory, in));
    return memory;
}

static void assert_reuse_is_ordered(cudaMemPool_t pool, void *freed, cudaStream_t in)
{
    assert_ptr_equal(take(pool, STEP, in), freed);
    assert_ok(cudaMemsetAsync(freed, 2, 4, in));
    stall(NULL);
    gate_open(&gate);
    finish(pool, freed, in);
    assert_int_equal(device_word(words), 0x01010101);
}

static void a_stream_that_waits_for_an_event_reuses_what_was_freed_before_it(void **state)
{
    (void)state;
    cudaMemPool_t pool = create_pool(0, 0);
    allow_only(pool, cudaMemPoolReuseFollowEventDependencies);
    void *freed = free_behind_gate(pool, stream), *early = take(pool, STEP, other_stream);
    assert_ptr_not_equal(early, freed);
    link_streams(stream, other_stream);
    assert_reuse_is_ordered(pool, freed, other_stream);
    assert_ok(cudaFree(early));
}

static void a_blocking_stream_reuses_what_the_legacy_stream_freed(void **state)
{
    (void)state;
    cudaStream_t blocking;
    assert_ok(cudaStreamCreate(&blocking));
    cudaMemPool_t pool = create_pool(0, 0);
    allow_only(pool, cudaMemPoolReuseFollowEventDependencies);
    assert_reuse_is_ordered(pool, free_behind_gate(pool, NULL), blocking);
    assert_ok(cudaStreamDestroy(blocking));
}

static void a_full_pool_makes_one_stream_wait_for_another_if_it_may(void **state)
{
    (void)state;
    cudaMemPool_t pool = create_pool(STEP, 0);
    allow_only(pool, 0);
    void *freed = free_behind_gate(pool, stream), *refused;
    assert_fails(cudaMallocFromPoolAsync(&refused, STEP, pool, other_stream),
                 cudaErrorMemoryAllocation);
    allow_only(pool, cudaMemPoolReuseAllowInternalDependencies);
    assert_reuse_is_ordered(pool, freed, other_stream);
}

static void a_free_that_has_happened_serves_other_streams_with_no_sync(void **state)
{
    (void)state;
    cudaMemPool_t pool = create_pool(STEP, 0);
    allow_only(pool, cudaMemPoolReuseAllowOpportunistic);
    void *freed = take(pool, STEP, stream), *again = NULL;
    assert_ok(cudaFreeAsync(freed, stream));
    for (int i = 0; i < 10000 && cudaMallocFromPoolAsync(&again, STEP, pool, other_stream); i++) {
        (void)cudaGetLastError();
        usleep(1000);
    }
    assert_ptr_equal(again, freed);
    finish(pool, again, other_stream);
}

static void live_allocations_never_overlap(void **state)
{
    (void)state;
    enum {
        SLOTS = 48
    };
    struct {
        uint8_t *bytes;
        size_t size;
    } slots[SLOTS] = {0};
    cudaMemPool_t pool = create_pool(2 * STEP, 0);
    const cudaStream_t streams[] = {stream, other_stream, NULL};
    uint32_t random = 1;
    for (int step = 0; step < 1500; step++) {
        random = random * 1664525 + 1013904223;
        size_t slot = (random >> 8) % SLOTS;
        cudaStream_t in = streams[slot % 3];
        if (slots[slot].bytes) {
            assert_ok(cudaFreeAsync(slots[slot].bytes, in));
            slots[slot].bytes = NULL;
            assert_ok(random >> 28 ? cudaSuccess : cudaStreamSynchronize(in));
            continue;
        }
        size_t size = 1 + ((random >> 11) >> step % 12);
        uint8_t *bytes = take(pool, size, in);
        for (size_t i = 0; i < SLOTS; i++)
            assert_true(!slots[i].bytes || bytes + size <= slots[i].bytes ||
                        slots[i].bytes + slots[i].size <= bytes);
        slots[slot].bytes = bytes;
        slots[slot].size = size;
    }
    for (size_t i = 0; i < SLOTS; i++)
        if (slots[i].bytes)
            assert_ok(cudaFreeAsync(slots[i].bytes, streams[i % 3]));
    assert_ok(cudaDeviceSynchronize());
    assert_int_equal(reserved(pool), 0);
    assert_ok(cudaMemPoolDestroy(pool));
}

static void a_stream_allocates_from_any_devices_pool_which_only_that_device_reaches(void **state)
{
    (void)state;
    int count;
    assert_ok(cudaGetDeviceCount(&count));
    for (int device = 0; device < count; device++) {
        cudaMemPool_t pool;
        enum cudaMemAccessFlags flags;
        struct cudaPointerAttributes attributes;
        assert_ok(cudaDeviceGetDefaultMemPool(&pool, device));
        assert_ok(cudaMemPoolGetAccess(&flags, pool,
                                       &(struct cudaMemLocation){cudaMemLocationTypeDevice, 0}));
        assert_int_equal(flags,
                         device ? cudaMemAccessFlagsProtNone : cudaMemAccessFlagsProtReadWrite);
        void *memory = take(pool, 4, stream);
        assert_ok(cudaPointerGetAttributes(&attributes, memory));
        assert_int_equal(attributes.device, device);
        assert_ok(cudaFreeAsync(memory, stream));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        /* First, while the runtime does not yet hold the primary context. */
        cmocka_unit_test(pool_memory_outlives_every_end_of_a_context),
        cmocka_unit_test(a_reset_keeps_a_pool_and_finishes_its_frees),
        cmocka_unit_test(the_runtime_resets_nothing_under_a_context_of_the_programs_own),
        RUNTIME_TEST(frees_wait_for_no_stream),
        RUNTIME_TEST(managed_and_pinned_memory_can_be_freed_in_a_stream),
        RUNTIME_TEST(a_sync_releases_memory_and_a_query_does_not),
        RUNTIME_TEST(trimming_leaves_what_it_is_told_to_and_watermarks_restart_from_there),
        RUNTIME_TEST(a_cap_holds_and_its_memory_serves_any_size),
        RUNTIME_TEST(a_stream_that_waits_for_an_event_reuses_what_was_freed_before_it),
        RUNTIME_TEST(a_blocking_stream_reuses_what_the_legacy_stream_freed),
        RUNTIME_TEST(a_full_pool_makes_one_stream_wait_for_another_if_it_may),
        RUNTIME_TEST(a_free_that_has_happened_serves_other_streams_with_no_sync),
        RUNTIME_TEST(live_allocations_never_overlap),
        RUNTIME_TEST(a_stream_allocates_from_any_devices_pool_which_only_that_device_reaches),
        /* Last, because NVIDIA's driver may crash on other pools' frees after it. */
        RUNTIME_TEST(a_destroyed_pools_memory_lasts_until_it_is_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
