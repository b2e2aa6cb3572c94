#include "base/quantity.h"

#include <string.h>

#include "base/clock.h"
#include "testing.h"

struct example {
    const char *text;
    uint64_t value;
};

static void sizes_are_binary_however_they_are_spelled(void **state)
{
    (void)state;
    const struct example examples[] = {
        {"8G", 8 * GIB},
        {"8gb", 8 * GIB},
        {"8 GiB", 8 * GIB},
        {" 8Gi ", 8 * GIB},
        {"0.5G", 512 * MIB},
        {".25t", 256 * GIB},
        {"1.5M", 1536 * KIB},
        {"4096", 4096},
        {"12 B", 12},
        {"0.1K", 102},
        {"007k", 7 * KIB},
        {"18446744073709551615", UINT64_MAX},
        {"0.999999999999999999999999G", GIB - 1},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        uint64_t bytes = 0;
        struct error error;
        assert_true(size_parse(examples[i].text, &bytes, &error));
        assert_int_equal(bytes, examples[i].value);
    }
}

static void a_bad_size_is_refused_with_the_reason(void **state)
{
    (void)state;
    const char *const malformed[] = {"",    "G",    ".G",   "-1G",   "+1G",  "1e3", "0x10",
                                     "inf", "1,5G", "8 GX", "8G 8G", "8GBs", "1.5", "1.2.3G"};
    uint64_t bytes;
    struct error error;
    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        assert_false(size_parse(malformed[i], &bytes, &error));
        assert_non_null(strstr(error.text, "is not a size"));
    }
    const char *const huge[] = {"18446744073709551616", "16777216T", "99999999999999999999999G"};
    for (size_t i = 0; i < COUNT_OF(huge); i++) {
        assert_false(size_parse(huge[i], &bytes, &error));
        assert_non_null(strstr(error.text, "too large"));
    }
}

static void a_time_with_no_unit_is_in_seconds(void **state)
{
    (void)state;
    const struct example examples[] = {{"30", 30 * SECOND},
                                       {"0.25", 250 * MILLISECOND},
                                       {"500ms", 500 * MILLISECOND},
                                       {"1.5 min", 90 * SECOND},
                                       {"1h", 3600 * SECOND}};
    uint64_t time = 0;
    struct error error;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        assert_true(duration_parse(examples[i].text, &time, &error));
        assert_int_equal(time, examples[i].value);
    }
    assert_false(duration_parse("3 days", &time, &error));
}

static void a_count_is_whole(void **state)
{
    (void)state;
    uint64_t count = 0;
    struct error error;
    assert_true(count_parse("50%", "%", &count, &error));
    assert_int_equal(count, 50);
    assert_false(count_parse("50%", "", &count, &error));
    assert_false(count_parse("1.5", "", &count, &error));
    assert_false(count_parse("-3", "", &count, &error));
}

static void quantities_are_shown_in_the_largest_unit(void **state)
{
    (void)state;
    const struct example sizes[] = {
        {"0", 0}, {"1000", 1000}, {"100M", 100 * MIB}, {"1.5G", 1536 * MIB}, {"1.33K", 1365}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_string_equal(size_format(sizes[i].value).text, sizes[i].text);
    assert_string_equal(duration_format(250 * MILLISECOND).text, "250ms");
    assert_string_equal(duration_format(90 * SECOND).text, "1.5m");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_binary_however_they_are_spelled),
        cmocka_unit_test(a_bad_size_is_refused_with_the_reason),
        cmocka_unit_test(a_time_with_no_unit_is_in_seconds),
        cmocka_unit_test(a_count_is_whole),
        cmocka_unit_test(quantities_are_shown_in_the_largest_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
