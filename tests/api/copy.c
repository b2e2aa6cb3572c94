/* Copies of every shape, and when their bytes are read and written. */
#include <stdlib.h>
#include <string.h>

#include "fixture.h"

static void pageable_copies_of_any_size_arrive_whole(void **state)
{
    (void)state;
    const size_t sizes[] = {1, 4099, 65536, 65537, MEBIBYTE + 1, 70 * MEBIBYTE + 13};
    for (unsigned i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        uint8_t *sent = pattern(sizes[i], i), *received = calloc(sizes[i], 1);
        char *first = device_alloc(sizes[i] + 3), *second = device_alloc(sizes[i]);
        assert_ok(cudaMemcpy(first + 3, sent, sizes[i], cudaMemcpyHostToDevice));
        assert_ok(cudaMemcpy(second, first + 3, sizes[i], cudaMemcpyDeviceToDevice));
        assert_ok(cudaMemcpy(received, second, sizes[i], cudaMemcpyDeviceToHost));
        assert_ok(memcmp(sent, received, sizes[i]));
        device_free(first);
        device_free(second);
        free(sent);
        free(received);
    }
}

static void the_default_direction_follows_the_pointers(void **state)
{
    (void)state;
    uint32_t sent = 77, between = 0, received = 0;
    assert_ok(cudaMemcpy(words, &sent, 4, cudaMemcpyDefault));
    assert_ok(cudaMemcpy(words + 1, words, 4, cudaMemcpyDefault));
    assert_ok(cudaMemcpy(pinned, words + 1, 4, cudaMemcpyDefault));
    assert_ok(cudaMemcpy(&between, pinned, 4, cudaMemcpyDefault));
    assert_ok(cudaMemcpy(&received, &between, 4, cudaMemcpyHostToHost));
    assert_int_equal(received, 77);
}

static void bad_copies_are_refused(void **state)
{
    (void)state;
    assert_fails(cudaMemcpy(words, pinned, 4, (enum cudaMemcpyKind)9),
                 cudaErrorInvalidMemcpyDirection);
    assert_fails(cudaMemcpy(NULL, pinned, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    assert_fails(cudaMemcpy2D(words, 4, pinned, 8, 8, 2, cudaMemcpyHostToDevice),
                 cudaErrorInvalidPitchValue);
    struct cudaMemcpy3DParms slices = {.srcPtr = {pinned, 8, 8, 1},
                                       .dstPtr = {words, 4, 8, 1},
                                       .extent = {8, 1, 2},
                                       .kind = cudaMemcpyHostToDevice};
    assert_fails(cudaMemcpy3D(&slices), cudaErrorInvalidPitchValue);
    slices.extent = (struct cudaExtent){4, 2, 2}; /* taller than a slice */
    assert_fails(cudaMemcpy3D(&slices), cudaErrorInvalidPitchValue);
    assert_ok(cudaMemcpy(words, pinned, 0, cudaMemcpyHostToDevice));
}

static void a_pageable_source_can_be_reused_at_once(void **state)
{
    (void)state;
    const size_t sizes[] = {64, 3 * MEBIBYTE};
    for (int i = 0; i < 2; i++) {
        char *source = malloc(sizes[i]), *target = device_alloc(sizes[i]);
        memset(source, 1, sizes[i]);
        assert_ok(cudaLaunchHostFunc(stream, stall, NULL));
        assert_ok(cudaMemcpyAsync(target, source, sizes[i], cudaMemcpyHostToDevice, stream));
        memset(source, 2, sizes[i]);
        assert_ok(cudaStreamSynchronize(stream));
        assert_words(target, sizes[i] / 4, 0x01010101);
        device_free(target);
        free(source);
    }
}

static void a_pageable_download_is_there_when_the_call_returns(void **state)
{
    (void)state;
    uint32_t received = 1;
    assert_ok(cudaLaunchHostFunc(stream, stall, NULL));
    launch_add(words, 12, 1, 1, stream);
    assert_ok(cudaMemcpyAsync(&received, words, 4, cudaMemcpyDeviceToHost, stream));
    assert_int_equal(received, by_kernel(12));
}

static void assert_upload_carries_download(uint32_t *host, cudaStream_t second, uint32_t amount)
{
    uint32_t expected = device_word(words) + by_kernel(amount);
    assert_ok(cudaLaunchHostFunc(stream, stall, NULL));
    launch_add(words, amount, 1, 1, stream);
    assert_ok(cudaMemcpyAsync(host, words, 4, cudaMemcpyDeviceToHost, stream));
    if (second != stream)
        link_streams(stream, second);
    assert_ok(cudaMemcpyAsync(words + 1, host, 4, cudaMemcpyHostToDevice, second));
    assert_ok(cudaStreamSynchronize(second));
    assert_int_equal(*host, expected);
    assert_int_equal(device_word(words + 1), expected);
}

static void an_upload_carries_what_an_unfinished_download_brings(void **state)
{
    (void)state;
    static _Alignas(4096) uint32_t registered[1024];
    assert_ok(cudaHostRegister(registered, sizeof registered, 0));
    assert_upload_carries_download(pinned, stream, 1);
    assert_upload_carries_download(pinned, other_stream, 2);
    assert_upload_carries_download(registered, stream, 3);
    assert_upload_carries_download(registered, other_stream, 4);
    assert_ok(cudaHostUnregister(registered));
}

static void write_late(void *word)
{
    stall(NULL);
    *(uint32_t *)word = 9;
}

static void an_upload_carries_what_an_earlier_host_function_writes(void **state)
{
    (void)state;
    assert_ok(cudaLaunchHostFunc(stream, write_late, pinned));
    assert_ok(cudaMemcpyAsync(words, pinned, 4, cudaMemcpyHostToDevice, stream));
    assert_ok(cudaStreamSynchronize(stream));
    assert_int_equal(device_word(words), 9);
}

static void a_synchronised_upload_is_seen_by_every_stream(void **state)
{
    (void)state;
    for (uint32_t i = 1; i <= 200; i++) {
        pinned[0] = i;
        assert_ok(cudaMemcpyAsync(words, pinned, 4, cudaMemcpyHostToDevice, cudaStreamPerThread));
        assert_ok(cudaStreamSynchronize(cudaStreamPerThread));
        pinned[0] = 0;
        launch_add(words, 1000, 1, 1, stream);
        assert_ok(cudaMemcpyAsync(pinned + 1, words, 4, cudaMemcpyDeviceToHost, stream));
        assert_ok(cudaStreamSynchronize(stream));
        assert_int_equal(pinned[1], i + by_kernel(1000));
    }
}

static void assert_rectangle_survives(size_t width, size_t height)
{
    size_t sent_pitch = width + 3, received_pitch = width + 5, pitch;
    uint8_t *sent = pattern(sent_pitch * height, 1), *received = calloc(received_pitch, height);
    void *first, *second = device_alloc(width * height);
    assert_ok(cudaMallocPitch(&first, &pitch, width, height));
    assert_ok(cudaMemcpy2DAsync(first, pitch, sent, sent_pitch, width, height,
                                cudaMemcpyHostToDevice, stream));
    assert_ok(cudaMemcpy2DAsync(second, width, first, pitch, width, height,
                                cudaMemcpyDeviceToDevice, stream));
    assert_ok(cudaMemcpy2DAsync(received, received_pitch, second, width, width, height,
                                cudaMemcpyDeviceToHost, stream));
    assert_ok(cudaStreamSynchronize(stream));
    for (size_t row = 0; row < height; row++) {
        assert_ok(memcmp(received + row * received_pitch, sent + row * sent_pitch, width));
        assert_memory_equal(received + row * received_pitch + width, "\0\0\0\0", 5);
    }
    device_free(first);
    device_free(second);
    free(sent);
    free(received);
}

static void a_2d_copy_moves_only_its_rectangle(void **state)
{
    (void)state;
    assert_rectangle_survives(7, 5);
    assert_rectangle_survives(1001, 3001);
    assert_rectangle_survives(2 * MEBIBYTE + 1, 3);
}

static void peer_copies_work_within_one_device(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < 24; i++)
        pinned[i] = i;
    device_write(words, pinned, 24 * sizeof *words);
    struct cudaMemcpy3DPeerParms box = {.srcPtr = {words, 16, 16, 3},
                                        .srcPos = {4, 1, 0},
                                        .dstPtr = {words + 100, 8, 8, 2},
                                        .extent = {8, 2, 2}};
    assert_ok(cudaMemcpy3DPeerAsync(&box, stream));
    assert_ok(cudaMemcpyPeerAsync(words + 108, 0, words + 23, 0, 4, stream));
    assert_ok(cudaStreamSynchronize(stream));
    const uint32_t expected[] = {5, 6, 9, 10, 17, 18, 21, 22, 23, 0};
    device_read(pinned, words + 100, sizeof expected);
    assert_memory_equal(pinned, expected, sizeof expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(pageable_copies_of_any_size_arrive_whole),
        RUNTIME_TEST(the_default_direction_follows_the_pointers),
        RUNTIME_TEST(bad_copies_are_refused),
        RUNTIME_TEST(a_pageable_source_can_be_reused_at_once),
        RUNTIME_TEST(a_pageable_download_is_there_when_the_call_returns),
        RUNTIME_TEST(an_upload_carries_what_an_unfinished_download_brings),
        RUNTIME_TEST(an_upload_carries_what_an_earlier_host_function_writes),
        RUNTIME_TEST(a_synchronised_upload_is_seen_by_every_stream),
        RUNTIME_TEST(a_2d_copy_moves_only_its_rectangle),
        RUNTIME_TEST(peer_copies_work_within_one_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
