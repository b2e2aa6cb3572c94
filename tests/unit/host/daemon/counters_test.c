#include "host/daemon/core/counters.h"

#include "base/clock.h"
#include "testing.h"

static void each_count_is_taken_once_from_each_worker(void **state)
{
    (void)state;
    struct counters total = {0};
    for (uint64_t workers = 1; workers <= 2; workers++) {
        struct counters_mark mark = {0};
        struct ledger_entry entry = {.calls = 5};
        counters_collect(&total, &mark, &entry, FAULT_NONE, SECOND);
        entry.calls = 7;
        entry.fault = FAULT_DEVICE;
        histogram_record(&entry.queue_wait, MILLISECOND);
        counters_collect(&total, &mark, &entry, FAULT_NONE, SECOND);
        counters_collect(&total, &mark, &entry, FAULT_DEVICE, SECOND);
        assert_int_equal(total.calls, 7 * workers);
        assert_int_equal(total.queue_wait.sum, MILLISECOND * workers);
        assert_int_equal(histogram_count(&total.queue_wait), workers);
        assert_int_equal(total.faults[FAULT_DEVICE], workers);
    }
}

static void scribbles_change_no_total(void **state)
{
    (void)state;
    struct counters total = {0};
    struct counters_mark mark = {0};
    const uint64_t written[] = {100, 0, 100, UINT64_MAX, 50 * SECOND, 99};
    for (size_t i = 0; i < COUNT_OF(written); i++) {
        struct ledger_entry entry = {.calls = written[i], .fault = FAULT_KINDS + i};
        counters_collect(&total, &mark, &entry, FAULT_NONE, SECOND);
        assert_int_equal(total.calls, 100);
    }
    counters_collect(&total, &mark, &(struct ledger_entry){.calls = 101}, FAULT_TIMEOUT, SECOND);
    assert_int_equal(total.calls, 101);
    assert_int_equal(total.faults[FAULT_TIMEOUT], 1);
}

static void a_total_stops_short_of_wrapping(void **state)
{
    (void)state;
    struct counters total = {.call_latency.sum = INT64_MAX - 1};
    counters_collect(&total, &(struct counters_mark){0},
                     &(struct ledger_entry){.call_latency.sum = SECOND}, FAULT_NONE, SECOND);
    assert_int_equal(total.call_latency.sum, INT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_count_is_taken_once_from_each_worker),
        cmocka_unit_test(scribbles_change_no_total),
        cmocka_unit_test(a_total_stops_short_of_wrapping),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
