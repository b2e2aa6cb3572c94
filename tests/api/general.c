/* What nvcc makes of ordinary CUDA C++, CUB and Thrust. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fixture.h"
#include "general.h"

enum {
    COUNT = 50000
};

static uint32_t expected[COUNT], actual[COUNT];

static uint32_t *random_words(void)
{
    uint64_t seed = 11;
    for (size_t i = 0; i < COUNT; i++)
        expected[i] = test_random(&seed);
    return device_copy_of(expected, sizeof expected);
}

static void assert_expected(uint32_t *device)
{
    device_read(actual, device, sizeof actual);
    device_free(device);
    assert_computed(memcmp(actual, expected, sizeof actual), 0);
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void thrust_sorts(void **state)
{
    (void)state;
    uint32_t *device = random_words();
    assert_ok(thrust_sort(device, COUNT));
    qsort(expected, COUNT, sizeof *expected, ascending);
    assert_expected(device);
}

static void thrust_scans_across_blocks(void **state)
{
    (void)state;
    uint32_t *device = random_words();
    assert_ok(thrust_running_sum(device, COUNT));
    for (size_t i = 1; i < COUNT; i++)
        expected[i] += expected[i - 1];
    assert_expected(device);
}

static void cub_sums_doubles(void **state)
{
    (void)state;
    static double values[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        values[i] = (double)i + 0.5;
    double *device = device_copy_of(values, sizeof values), sum;
    assert_ok(cub_sum(device, COUNT, (double *)words));
    device_read(&sum, words, sizeof sum);
    device_free(device);
    assert_computed(sum == (double)COUNT * COUNT / 2, true);
}

static void lanes_recurse_to_different_depths(void **state)
{
    (void)state;
    const uint32_t fibonacci[] = {0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55};
    assert_ok(recurse(words, 11));
    device_read(actual, words, sizeof fibonacci);
    assert_computed(memcmp(actual, fibonacci, sizeof fibonacci), 0);
}

static void lanes_of_one_warp_take_turns_at_a_lock(void **state)
{
    (void)state;
    assert_ok(contend(words, 3, 64));
    assert_int_equal(device_word(words + 1), by_kernel(192));
}

static void a_kernel_prints_to_the_programs_own_output(void **state)
{
    (void)state;
    FILE *file = tmpfile();
    assert_non_null(file);
    fflush(stdout);
    int terminal = dup(STDOUT_FILENO);
    dup2(fileno(file), STDOUT_FILENO);
    int status = print_from_kernel(42);
    fflush(stdout);
    dup2(terminal, STDOUT_FILENO);
    close(terminal);

    char text[100] = "";
    assert_ok(status);
    assert_true(pread(fileno(file), text, sizeof text - 1, 0) >= 0);
    fclose(file);
    assert_string_equal(text, kernels_run() ? "from the device: 42 5.25\n" : "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(thrust_sorts),
        RUNTIME_TEST(thrust_scans_across_blocks),
        RUNTIME_TEST(cub_sums_doubles),
        RUNTIME_TEST(lanes_recurse_to_different_depths),
        RUNTIME_TEST(lanes_of_one_warp_take_turns_at_a_lock),
        RUNTIME_TEST(a_kernel_prints_to_the_programs_own_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
