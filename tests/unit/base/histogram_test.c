#include "base/histogram.h"

#include "base/clock.h"
#include "testing.h"

static void a_bucket_holds_its_own_bound_and_nothing_longer(void **state)
{
    (void)state;
    assert_int_equal(histogram_bound(0), MICROSECOND);
    assert_int_equal(histogram_bound(HISTOGRAM_BOUNDS - 1), 70 * SECOND);
    for (unsigned bucket = 0; bucket < HISTOGRAM_BOUNDS; bucket++) {
        struct histogram histogram = {0};
        histogram_record(&histogram, histogram_bound(bucket));
        histogram_record(&histogram, histogram_bound(bucket) + 1);
        assert_int_equal(histogram.counts[bucket], 1);
        assert_int_equal(histogram.counts[bucket + 1], 1);
        assert_int_equal(histogram.sum, 2 * histogram_bound(bucket) + 1);
    }
}

static void quantiles_of_an_even_spread_are_exact(void **state)
{
    (void)state;
    struct histogram histogram = {0};
    assert_int_equal(histogram_quantile(&histogram, 0.5), 0);
    for (uint64_t i = 1; i <= 1000; i++)
        histogram_record(&histogram, i * MICROSECOND);
    assert_int_equal(histogram_count(&histogram), 1000);
    assert_in_range(histogram_quantile(&histogram, 0.50), 499999, 500001);
    assert_in_range(histogram_quantile(&histogram, 0.95), 949999, 950001);
    assert_in_range(histogram_quantile(&histogram, 0.99), 989999, 990001);
}

static void a_quantile_past_the_last_bound_is_that_bound(void **state)
{
    (void)state;
    struct histogram histogram = {0};
    histogram_record(&histogram, 1000 * SECOND);
    assert_int_equal(histogram_quantile(&histogram, 0.5), 70 * SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_holds_its_own_bound_and_nothing_longer),
        cmocka_unit_test(quantiles_of_an_even_spread_are_exact),
        cmocka_unit_test(a_quantile_past_the_last_bound_is_that_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
