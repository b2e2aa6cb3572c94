/* What kernels print reaches the program's own output, at each call that CUDA names for that. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fixture.h"
#include "sample_ptx.h"
#include "talking_kernels.h"

/* Stands in for a descriptor for a while. */
struct recording {
    int descriptor, saved;
    FILE *file;
};

static struct recording output;

static struct recording record(int descriptor)
{
    fflush(NULL);
    struct recording recording = {descriptor, dup(descriptor), tmpfile()};
    dup2(fileno(recording.file), descriptor);
    return recording;
}

static void stop_recording(const struct recording *recording)
{
    fflush(NULL);
    dup2(recording->saved, recording->descriptor);
    close(recording->saved);
    fclose(recording->file);
}

static bool holds(const struct recording *recording, const char *wanted)
{
    char text[4096] = "";
    fflush(NULL);
    return pread(fileno(recording->file), text, sizeof text - 1, 0) > 0 && strstr(text, wanted);
}

static cudaError_t launch_talker(const void *kernel, cudaStream_t on)
{
    return cudaLaunchKernel(kernel, (dim3){1, 1, 1}, (dim3){1, 1, 1}, (void *[]){&(int){42}}, 0,
                            on);
}

static bool has_spoken(void)
{
    return holds(&output, "kernel 42\n");
}

/* Several times, since a short wait and a long one may end in different ways. */
static void assert_flushes(cudaStream_t on, int (*call)(void))
{
    for (int i = 0; i < 10; i++) {
        output = record(STDOUT_FILENO);
        int launched = launch_talker(say, on);
        int called = call();
        bool spoke = has_spoken();
        stop_recording(&output);
        assert_ok(launched);
        assert_ok(called);
        assert_computed(spoke, true);
    }
}

static cudaError_t poll_stream(cudaStream_t polled)
{
    cudaError_t error;
    while ((error = cudaStreamQuery(polled)) == cudaErrorNotReady)
        (void)cudaGetLastError();
    return error;
}

static int synchronize_stream(void)
{
    return cudaStreamSynchronize(stream);
}

static int synchronize_event(void)
{
    return cudaEventRecord(event, stream) || cudaEventSynchronize(event);
}

static int synchronize_device(void)
{
    return cudaDeviceSynchronize();
}

static void every_kind_of_sync_flushes(void **state)
{
    (void)state;
    assert_flushes(stream, synchronize_stream);
    assert_flushes(stream, synchronize_event);
    assert_flushes(stream, synchronize_device);
}

static int synchronize_polled_stream(void)
{
    return poll_stream(stream) || cudaStreamSynchronize(stream);
}

static int synchronize_polled_event(void)
{
    if (cudaEventRecord(event, stream))
        return 1;
    while (cudaEventQuery(event) == cudaErrorNotReady)
        (void)cudaGetLastError();
    return cudaEventSynchronize(event);
}

static int synchronize_behind_small_upload(void)
{
    return poll_stream(stream) ||
           cudaMemcpyAsync(words, &(int){0}, sizeof(int), cudaMemcpyHostToDevice, stream) ||
           cudaStreamSynchronize(stream);
}

static void a_sync_flushes_when_a_query_has_seen_the_end(void **state)
{
    (void)state;
    assert_flushes(stream, synchronize_polled_stream);
    assert_flushes(stream, synchronize_polled_event);
    assert_flushes(stream, synchronize_behind_small_upload);
}

/* Nothing tells the program when the kernel has ended, so it tries for a while. */
static int synchronize_idle_stream(void)
{
    int error = cudaStreamSynchronize(other_stream);
    for (int i = 0; i < 10000 && !error && kernels_run() && !has_spoken(); i++) {
        usleep(1000);
        error = cudaStreamSynchronize(other_stream);
    }
    return error;
}

static void a_sync_of_an_idle_stream_flushes_for_the_others(void **state)
{
    (void)state;
    assert_flushes(stream, synchronize_idle_stream);
}

static int download_to_pageable_memory(void)
{
    return cudaMemcpy(&(int){0}, words, sizeof(int), cudaMemcpyDeviceToHost);
}

static int download_to_pinned_memory(void)
{
    return cudaMemcpy(pinned, words, sizeof(int), cudaMemcpyDeviceToHost);
}

static int upload(void)
{
    return cudaMemcpy(words, &(int){0}, sizeof(int), cudaMemcpyHostToDevice);
}

static void blocking_copies_flush(void **state)
{
    (void)state;
    assert_flushes(NULL, download_to_pageable_memory);
    assert_flushes(NULL, download_to_pinned_memory);
    assert_flushes(NULL, upload);
}

static CUmodule modules[10];
static size_t module_count;

static int load_module(void)
{
    return poll_stream(stream) || cuModuleLoadData(&modules[module_count++], sample_ptx);
}

static int unload_module(void)
{
    return cuModuleUnload(modules[--module_count]);
}

static void loading_and_unloading_a_module_flush(void **state)
{
    (void)state;
    assert_flushes(stream, load_module);
    assert_flushes(stream, unload_module);
}

static void note_output(void *spoke)
{
    *(bool *)spoke = has_spoken();
}

static int look_from_host_function(void)
{
    bool spoke = false;
    return cudaLaunchHostFunc(stream, note_output, &spoke) || cudaStreamSynchronize(stream) ||
           (kernels_run() && !spoke);
}

static void a_host_function_finds_the_output_flushed(void **state)
{
    (void)state;
    assert_flushes(stream, look_from_host_function);
}

static int reset_after_printing(void)
{
    output = record(STDOUT_FILENO);
    if (launch_talker(say, NULL) || cudaDeviceReset())
        return 1;
    return kernels_run() && !has_spoken() ? 2 : 0;
}

static void a_reset_flushes(void **state)
{
    (void)state;
    assert_ok(in_child_process(reset_after_printing));
}

static int fail_assertion(bool polls)
{
    output = record(STDOUT_FILENO);
    struct recording errors = record(STDERR_FILENO);
    if (launch_talker(say_and_fail, NULL))
        return 1;
    if (polls)
        poll_stream(NULL);
    if (cudaDeviceSynchronize() != (kernels_run() ? cudaErrorAssert : cudaSuccess))
        return 2;
    if (!kernels_run())
        return 0;
    if (!holds(&errors, "block: [0,0,0], thread: [0,0,0] Assertion `number < 0` failed.\n"))
        return 3;
    return has_spoken() ? 0 : 4;
}

static int fail_assertion_in_sync(void)
{
    return fail_assertion(false);
}

static int fail_assertion_in_query(void)
{
    return fail_assertion(true);
}

static void a_failed_assertion_is_written_to_standard_error(void **state)
{
    (void)state;
    assert_ok(in_child_process(fail_assertion_in_sync));
    assert_ok(in_child_process(fail_assertion_in_query));
}

static void a_cooperative_kernel_prints(void **state)
{
    (void)state;
    const dim3 one = {1, 1, 1};
    output = record(STDOUT_FILENO);
    int error = cudaLaunchCooperativeKernel(say, one, one, (void *[]){&(int){42}}, 0, NULL) ||
                cudaDeviceSynchronize();
    bool spoke = has_spoken();
    stop_recording(&output);
    assert_ok(error);
    assert_computed(spoke, true);
}

/* How many lines arrive. They must be whole, in order, and the last ones; else -1. */
static int count_lines(int lines, int width, cudaError_t (*flush)(void))
{
    const dim3 one = {1, 1, 1};
    output = record(STDOUT_FILENO);
    bool right =
        !cudaLaunchKernel(count_aloud, one, one, (void *[]){&lines, &width}, 0, NULL) && !flush();
    fflush(NULL);
    int found = (int)(lseek(fileno(output.file), 0, SEEK_END) / width);
    rewind(output.file);
    char *line = NULL;
    size_t room = 0;
    for (int i = lines - found; i < lines && right; i++)
        right = getline(&line, &room, output.file) == width && strtol(line, NULL, 10) == i;
    free(line);
    stop_recording(&output);
    return right ? found : -1;
}

static void start_with_buffer(size_t size)
{
    assert_ok(cudaDeviceReset());
    assert_ok(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, size));
}

static void all_that_fits_the_programs_buffer_arrives(void **state)
{
    (void)state;
    start_with_buffer(16 * MEBIBYTE);
    assert_computed(count_lines(30000, 100, cudaDeviceSynchronize), 30000);
    assert_computed(count_lines(30000, 100, cudaDeviceReset), 30000);
    start_with_buffer(80 * MEBIBYTE);
    assert_computed(count_lines(8000, 10000, cudaDeviceSynchronize), 8000);
}

static void past_the_buffer_the_oldest_lines_are_lost(void **state)
{
    (void)state;
    start_with_buffer(MEBIBYTE);
    int found = count_lines(100000, 100, cudaDeviceSynchronize);
    assert_computed(found > 1000 && found < 100000, true);
}

static void the_buffer_is_sized_before_the_first_kernel_that_prints(void **state)
{
    (void)state;
    size_t size;
    start_with_buffer(2 * MEBIBYTE);
    assert_int_equal(count_lines(0, 1, cudaDeviceSynchronize), 0);
    assert_fails(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4 * MEBIBYTE), cudaErrorInvalidValue);
    assert_ok(cudaDeviceGetLimit(&size, cudaLimitPrintfFifoSize));
    assert_int_equal(size, 2 * MEBIBYTE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        /* These fork, so they come before this process starts CUDA. */
        cmocka_unit_test(a_reset_flushes),
        cmocka_unit_test(a_failed_assertion_is_written_to_standard_error),
        RUNTIME_TEST(every_kind_of_sync_flushes),
        RUNTIME_TEST(a_sync_flushes_when_a_query_has_seen_the_end),
        RUNTIME_TEST(a_sync_of_an_idle_stream_flushes_for_the_others),
        RUNTIME_TEST(blocking_copies_flush),
        RUNTIME_TEST(loading_and_unloading_a_module_flush),
        RUNTIME_TEST(a_host_function_finds_the_output_flushed),
        RUNTIME_TEST(a_cooperative_kernel_prints),
        cmocka_unit_test(all_that_fits_the_programs_buffer_arrives),
        cmocka_unit_test(past_the_buffer_the_oldest_lines_are_lost),
        cmocka_unit_test(the_buffer_is_sized_before_the_first_kernel_that_prints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
