#include "protocol/span.h"

#include "base/util.h"
#include "testing.h"

static void a_repeated_span_is_the_hull_of_its_copies(void **state)
{
    (void)state;
    for (int length = 1; length < 4; length++)
        for (int count = 1; count < 4; count++)
            for (int step = -5; step < 6; step++) {
                int start = 0, end = length;
                for (int i = 0; i < count; i++) {
                    start = i * step < start ? i * step : start;
                    end = i * step + length > end ? i * step + length : end;
                }
                struct span span = span_repeat(span_of(length), count, step);
                assert_int_equal(span.start, start);
                assert_int_equal(span.end, end);
                assert_false(span.is_doubtful);
            }
}

static void no_copies_are_empty_and_a_negative_count_is_doubtful(void **state)
{
    (void)state;
    assert_true(span_is_empty(span_repeat(span_of(4), 0, 100)));
    assert_true(span_is_empty(span_repeat(span_of(0), 4, 100)));
    assert_false(span_repeat(span_of(4), 0, 100).is_doubtful);
    assert_true(span_repeat(span_of(4), -1, 100).is_doubtful);
    assert_true(span_repeat(span_of(-4), 1, 100).is_doubtful);
}

static void sizes_that_would_wrap_saturate(void **state)
{
    (void)state;
    const wide huge[] = {INT64_C(1) << 32, INT64_C(1) << 62, INT64_MAX, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(huge); i++) {
        assert_int_equal(span_repeat(span_of(1), huge[i] + 1, huge[i]).end, SPAN_LIMIT);
        assert_int_equal(span_repeat(span_of(1), huge[i] + 1, -huge[i]).start, -SPAN_LIMIT);
        assert_int_equal(span_in_bytes(span_with_size(span_of(huge[i]), 1 << 30)).end, SPAN_LIMIT);
    }
}

static void an_element_of_an_unknown_type_is_doubtful_and_large(void **state)
{
    (void)state;
    struct span span = span_with_size(span_of(3), 0);
    assert_true(span.is_doubtful);
    assert_int_equal(span_in_bytes(span).end, 48);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repeated_span_is_the_hull_of_its_copies),
        cmocka_unit_test(no_copies_are_empty_and_a_negative_count_is_doubtful),
        cmocka_unit_test(sizes_that_would_wrap_saturate),
        cmocka_unit_test(an_element_of_an_unknown_type_is_doubtful_and_large),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
