#include "channel/backoff.h"
#include "testing.h"

/* A wait that began long enough ago. If the machine stalls, it only grows older. */
static bool spins_after(struct backoff backoff, uint64_t waited)
{
    backoff.started = clock_now() - waited;
    return backoff_spin(&backoff, true);
}

static bool ever_spins_after(struct backoff backoff, uint64_t waited)
{
    for (int i = 0; i < 1000; i++)
        if (spins_after(backoff, waited))
            return true;
    return false;
}

static void long_waits_shorten_the_spin_until_a_short_one(void **state)
{
    (void)state;
    struct backoff backoff = {0};
    assert_true(ever_spins_after(backoff, 30 * MICROSECOND));
    for (int i = 0; i < 3; i++)
        backoff_learn(&backoff, MILLISECOND);
    assert_false(ever_spins_after(backoff, 30 * MICROSECOND));
    backoff_learn(&backoff, 40 * MICROSECOND);
    assert_true(ever_spins_after(backoff, 30 * MICROSECOND));
}

static void a_full_spin_is_tried_again_now_and_then(void **state)
{
    (void)state;
    struct backoff backoff = {0};
    int full = 0;
    for (int i = 0; i < 64; i++) {
        backoff_learn(&backoff, MILLISECOND);
        full += ever_spins_after(backoff, 60 * MICROSECOND);
    }
    assert_in_range(full, 1, 8);
}

static void it_is_awake_only_around_the_end_of_a_steady_wait(void **state)
{
    (void)state;
    struct backoff backoff = {.forecasts = true};
    backoff_learn(&backoff, 10 * MILLISECOND);
    assert_int_equal(backoff_sleep_limit(&backoff), UINT64_MAX);
    backoff_learn(&backoff, 2 * MICROSECOND);
    backoff_learn(&backoff, 10 * MILLISECOND);
    assert_in_range(backoff_sleep_limit(&backoff), 9 * MILLISECOND, 9800 * MICROSECOND);
    assert_true(ever_spins_after(backoff, 10 * MILLISECOND));
    assert_false(spins_after(backoff, 11 * MILLISECOND));
    backoff.waited = 11 * MILLISECOND;
    assert_int_equal(backoff_sleep_limit(&backoff), UINT64_MAX);
}

static void unlike_waits_or_a_lack_of_cores_give_no_forecast(void **state)
{
    (void)state;
    struct backoff unsteady = {.forecasts = true}, crowded = {0};
    for (uint64_t i = 1; i < 4; i++) {
        backoff_learn(&unsteady, i * 10 * MILLISECOND);
        backoff_learn(&crowded, 10 * MILLISECOND);
    }
    assert_int_equal(backoff_sleep_limit(&unsteady), UINT64_MAX);
    assert_int_equal(backoff_sleep_limit(&crowded), UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_waits_shorten_the_spin_until_a_short_one),
        cmocka_unit_test(a_full_spin_is_tried_again_now_and_then),
        cmocka_unit_test(it_is_awake_only_around_the_end_of_a_steady_wait),
        cmocka_unit_test(unlike_waits_or_a_lack_of_cores_give_no_forecast),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
