#include <string.h>

#include "fixture.h"

static void a_small_pageable_upload_takes_its_bytes_without_waiting(void **state)
{
    (void)state;
    static uint8_t source[64 * KIB];
    memset(source, 1, sizeof source);
    assert_ok(cuLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cuMemcpyHtoDAsync(address_of(word), source, sizeof source, stream));
    memset(source, 2, sizeof source);
    assert_int_equal(device_word(word), 0);
    gate_open(&gate);
    assert_ok(cuStreamSynchronize(stream));
    assert_words(word, sizeof source / 4, 0x01010101);
}

static void large_pageable_uploads_and_all_downloads_wait(void **state)
{
    (void)state;
    static uint32_t buffer[16 * KIB + 1] = {5};
    assert_ok(cuLaunchHostFunc(stream, stall, NULL));
    assert_ok(cuMemcpyHtoDAsync(address_of(word), buffer, sizeof buffer, stream));
    assert_int_equal(device_word(word), 5);
    assert_ok(cuLaunchHostFunc(stream, stall, NULL));
    assert_ok(set_word(6, stream));
    assert_ok(cuMemcpyAsync(address_of(buffer), address_of(word), 4, stream));
    assert_int_equal(buffer[0], 6);
}

static void pinned_memory_is_read_and_written_in_stream_order(void **state)
{
    (void)state;
    uint32_t *pinned;
    assert_ok(cuMemHostAlloc((void **)&pinned, 8, 0));
    pinned[0] = pinned[1] = 1;
    assert_ok(cuLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cuMemcpyHtoDAsync(address_of(word), pinned, 4, stream));
    assert_ok(cuMemcpyDtoDAsync(address_of(word + 1), address_of(word), 4, stream));
    assert_ok(cuMemcpyDtoHAsync(pinned + 1, address_of(word + 1), 4, stream));
    pinned[0] = 2;
    gate_open(&gate);
    assert_ok(cuStreamSynchronize(stream));
    assert_int_equal(pinned[1], 2);
    assert_ok(cuMemFreeHost(pinned));
}

static void copies_stay_within_the_right_kind_of_memory(void **state)
{
    (void)state;
    char host[8] = "";
    CUdeviceptr base = address_of(word);
    assert_int_equal(cuMemcpyHtoDAsync(base + GRANULE - 4, host, 8, NULL),
                     CUDA_ERROR_INVALID_VALUE);
    assert_logged("cannot write 8 bytes");
    assert_int_equal(cuMemcpyAsync(base, base + GRANULE, 8, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemcpyHtoDAsync(base, word + 4, 8, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemcpyDtoDAsync(base, address_of(host), 8, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemcpyDtoHAsync(NULL, base, 8, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemcpyDtoDAsync(base, base, SIZE_MAX, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_ok(cuMemcpyAsync(0, 0, 0, NULL));
}

static void a_2d_copy_moves_only_its_rectangle(void **state)
{
    (void)state;
    char found[15];
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = "abcdefghijkl",
                          .srcPitch = 4,
                          .srcXInBytes = 1,
                          .srcY = 1,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = address_of(word),
                          .dstPitch = 5,
                          .dstXInBytes = 3,
                          .WidthInBytes = 2,
                          .Height = 2};
    assert_ok(cuMemsetD8Async(address_of(word), '.', sizeof found, NULL));
    assert_ok(cuMemcpy2DAsync(&copy, NULL));
    device_read(found, word, sizeof found);
    assert_memory_equal(found, "...fg...jk.....", sizeof found);
    copy.dstPitch = 4;
    assert_int_equal(cuMemcpy2DAsync(&copy, NULL), CUDA_ERROR_INVALID_VALUE);
}

static void memsets_fill_rows_of_aligned_values(void **state)
{
    (void)state;
    char found[40];
    CUdeviceptr base = address_of(word);
    assert_ok(cuMemsetD8Async(base, '.', sizeof found, NULL));
    assert_ok(cuMemsetD16Async(base, 'a' | 'b' << 8, 3, NULL));
    assert_ok(cuMemsetD2D8Async(base + 7, 3, 'c', 2, 2, NULL));
    assert_ok(cuMemsetD2D16Async(base + 14, 4, 'd' | 'e' << 8, 1, 2, NULL));
    assert_ok(cuMemsetD2D32Async(base + 24, 8, 0x69686766, 1, 2, NULL));
    device_read(found, word, sizeof found);
    assert_memory_equal(found, "ababab.cc.cc..de..de....fghi....fghi....", sizeof found);
    assert_int_equal(cuMemsetD32Async(base + 2, 0, 1, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemsetD2D16Async(base, 2, 0, 2, 2, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemsetD32Async(base, 0, SIZE_MAX / 4 + 2, NULL), CUDA_ERROR_INVALID_VALUE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(a_small_pageable_upload_takes_its_bytes_without_waiting),
        DEVICE_TEST(large_pageable_uploads_and_all_downloads_wait),
        DEVICE_TEST(pinned_memory_is_read_and_written_in_stream_order),
        DEVICE_TEST(copies_stay_within_the_right_kind_of_memory),
        DEVICE_TEST(a_2d_copy_moves_only_its_rectangle),
        DEVICE_TEST(memsets_fill_rows_of_aligned_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
