/* Timers, as the loop runs them. */
#include "host/daemon/core/timers.h"

#include <sys/eventfd.h>

#include "host/daemon/core/loop.h"
#include "testing.h"

static struct timer timers[4];
static char order[8];
static size_t expiries;

static void note(struct timer *timer)
{
    assert_false(timer_is_set(timer));
    assert_true(clock_now() >= timer->due);
    order[expiries++] = (char)('0' + (timer - timers));
    order[expiries] = '\0';
}

static unsigned run_all(void)
{
    unsigned turns = 0;
    for (expiries = 0; timers_next() != NEVER; turns++)
        loop_turn();
    return turns;
}

static void they_expire_in_order_with_one_wake_up_each_at_most(void **state)
{
    (void)state;
    uint64_t start = clock_now() + 200 * MILLISECOND;
    timer_set(&timers[0], start + 20 * MILLISECOND, note);
    timer_set(&timers[1], start, note);
    timer_set(&timers[2], start + 20 * MILLISECOND, note);
    timer_set(&timers[3], SOON, note);
    assert_in_range(run_all(), 1, 3);
    assert_string_equal(order, "3102");
}

static void only_the_last_setting_counts(void **state)
{
    (void)state;
    for (size_t i = 0; i < 4; i++)
        timer_set(&timers[i], i ? SOON : clock_now() + 1000 * SECOND, note);
    timer_cancel(&timers[1]);
    timer_cancel(&timers[1]);
    timer_set(&timers[2], NEVER, note);
    timer_set(&timers[0], SOON, note);
    run_all();
    assert_string_equal(order, "30");
}

static void cancel_next(struct timer *timer)
{
    note(timer);
    timer_cancel(timer + 1);
}

static void one_may_cancel_another_that_is_due(void **state)
{
    (void)state;
    for (size_t i = 0; i < 3; i++)
        timer_set(&timers[i], SOON, i ? note : cancel_next);
    run_all();
    assert_string_equal(order, "02");
}

static void again(struct timer *timer)
{
    timer_set(timer, SOON, again);
}

static void one_that_is_always_due_starves_no_descriptor(void **state)
{
    (void)state;
    struct error error;
    struct watch watch = {eventfd(1, EFD_CLOEXEC), loop_close};
    again(&timers[0]);
    loop_turn();
    assert_true(loop_add(&watch, &error));
    loop_turn();
    loop_turn();
    assert_int_equal(watch.fd, -1);
    timer_cancel(&timers[0]);
}

int main(void)
{
    struct error error;
    if (!loop_init(&error))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(they_expire_in_order_with_one_wake_up_each_at_most),
        cmocka_unit_test(only_the_last_setting_counts),
        cmocka_unit_test(one_may_cancel_another_that_is_due),
        cmocka_unit_test(one_that_is_always_due_starves_no_descriptor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
