/* What nvcc makes of programs.cu, against the same sums in C. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

static enum ptx_status run_program(const char *kernel, uint32_t threads, uint64_t extra)
{
    FILE *file = fopen(PROGRAMS_PTX, "r");
    assert_non_null(file);
    char *text = NULL;
    size_t size = 0;
    assert_true(getdelim(&text, &size, '\0', file) > 0);
    fclose(file);
    assert_ok(load_module(text));
    free(text);
    return launch(kernel, threads, extra);
}

static void lanes_recurse_to_different_depths(void **state)
{
    static const uint32_t fibonacci[] = {0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89};
    assert_ok(run_program("recursion", 50, 0));
    for (unsigned i = 0; i < 50; i++)
        assert_int_equal(device.out[i], fibonacci[i % 12]);
}

static void lanes_call_different_virtual_functions(void **state)
{
    assert_ok(run_program("virtual_calls", 50, 0));
    for (unsigned i = 0; i < 50; i++)
        assert_int_equal(device.out[i], i * (i % 3 ? i : 3));
}

static void structures_pass_by_value(void **state)
{
    static const uint32_t scaled[] = {2, 6, 15, 28, 55};
    assert_ok(run_program("structures", 50, 0));
    for (unsigned i = 0; i < 50; i++)
        assert_int_equal(device.out[i], scaled[i % 5] + 100 * (i + 2));
}

static void the_device_maths_library_agrees_with_libm(void **state)
{
    assert_ok(run_program("mathematics", 64, 0));
    for (unsigned i = 0; i < 64; i++) {
        double x = 0.37 + i * 1e4, got[5];
        const double expected[] = {sin(x), pow(x, 0.3), erf(log(x) / 9), cos((double)(float)x),
                                   pow(x, 1.0 / 7)};
        memcpy(got, device.out + 10 * i, sizeof got);
        for (unsigned j = 0; j < 5; j++)
            assert_true(fabs(got[j] - expected[j]) <= (j < 3 ? 1e-15 : 1e-6) * fabs(expected[j]));
    }
}

static void printf_formats_each_lanes_line(void **state)
{
    assert_ok(run_program("printing", 4, 0));
    assert_string_equal(device.printed, "1: ab  |+1.50|-5000000000|0xff|z|  7|-1|%|%n\n"
                                        "3: ab  |+1.50|-5000000000|0xff|z|  7|-1|%|%n\n");
    assert_int_equal(device.out[0], 9);
}

static void printf_reads_only_device_memory(void **state)
{
    assert_fails(run_program("bad_string", 1, (uintptr_t) "a host string"), PTX_ILLEGAL_ADDRESS,
                 "read");
    assert_string_equal(device.printed, "");
}

static void a_failed_assertion_names_itself(void **state)
{
    assert_ok(run_program("assertion", 50, 50));
    assert_fails(run_program("assertion", 50, 41), PTX_ASSERT,
                 "Assertion `threadIdx.x != extra` failed, in thread (41,0,0)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lanes_recurse_to_different_depths),
        cmocka_unit_test(lanes_call_different_virtual_functions),
        cmocka_unit_test(structures_pass_by_value),
        cmocka_unit_test(the_device_maths_library_agrees_with_libm),
        cmocka_unit_test(printf_formats_each_lanes_line),
        cmocka_unit_test(printf_reads_only_device_memory),
        cmocka_unit_test(a_failed_assertion_names_itself),
    };
    return run_in_every_mode(tests, COUNT_OF(tests));
}
