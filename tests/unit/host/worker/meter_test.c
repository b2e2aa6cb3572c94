/* The meter by itself, with a clock that the test moves forward. */
#include "host/worker/accounting/meter.h"

#include <stdlib.h>

#include "host/worker/core/console.h"
#include "host/worker/core/session.h"
#include "host/worker/core/tenant.h"
#include "testing.h"

static struct rules rules = {.gates = {GATE_FREE, GATE_FREE}};
static struct ledger ledger;
static struct ledger_entry entry;
static _Atomic time_t skipped;

struct tenant_files tenant = {.rules = &rules, .ledger = &ledger, .entry = &entry};
struct backend backend;

unsigned tenant_host_gpu(unsigned ordinal)
{
    return ordinal;
}

void tenant_note_fault(enum fault fault)
{
    entry.fault = fault;
}

void console_forward_early(CUevent finished)
{
    (void)finished;
}

void session_end(const char *reason)
{
    (void)reason;
    abort();
}

int real_clock(clockid_t clock, struct timespec *now) __asm__("__real_clock_gettime");
int skipping_clock(clockid_t clock, struct timespec *now) __asm__("__wrap_clock_gettime");

int skipping_clock(clockid_t clock, struct timespec *now)
{
    int result = real_clock(clock, now);
    now->tv_sec += skipped;
    return result;
}

static CUresult set_current(CUcontext context)
{
    (void)context;
    return CUDA_SUCCESS;
}

static CUresult create_event(CUevent *event, unsigned flags)
{
    (void)flags;
    *event = NULL;
    return CUDA_SUCCESS;
}

static CUresult record_event(CUevent event, CUstream stream)
{
    (void)event, (void)stream;
    return CUDA_SUCCESS;
}

static CUresult never_reached(CUevent event)
{
    (void)event;
    return CUDA_ERROR_NOT_READY;
}

static void fake_driver(void)
{
    backend.cuCtxSetCurrent = set_current;
    backend.cuEventCreate = create_event;
    backend.cuEventRecord = record_event;
    backend.cuEventQuery = never_reached;
}

static void a_batch_that_is_stuck_in_the_driver_counts_once_it_cannot_be_loading(void **state)
{
    (void)state;
    fake_driver();
    struct meter *meter;
    assert_int_equal(meter_open(0, NULL, &meter), CUDA_SUCCESS);
    assert_true(meter_begin_batch(meter, 4, true));
    skipped += LOADING_TIME / SECOND / 2;
    assert_int_equal(meters_time_launches(UINT64_MAX), 0);
    skipped += LOADING_TIME / SECOND / 2 + 4000;
    assert_in_range(meters_time_launches(UINT64_MAX), 1000 * SECOND, 1100 * SECOND);
    meter_end_batch(meter, (struct marking){.lane = lane_create()});
}

static uint64_t seconds_timed_after(time_t seconds, uint64_t longest_look)
{
    skipped += seconds;
    return meters_time_launches(longest_look) / SECOND;
}

static void by_default_only_contended_time_counts_and_never_a_standstill(void **state)
{
    (void)state;
    fake_driver();
    rules.times_only_contention = true;
    struct meter *meter;
    assert_int_equal(meter_open(1, NULL, &meter), CUDA_SUCCESS);
    assert_true(meter_begin_batch(meter, 1, true));
    meter_end_batch(meter, (struct marking){.lane = lane_create(), .launches = 1});
    assert_int_equal(seconds_timed_after(1000, UINT64_MAX), 0);
    rules.is_contended[1] = true;
    assert_in_range(seconds_timed_after(100, UINT64_MAX), 100, 110);
    assert_in_range(seconds_timed_after(1000, SECOND), 101, 111);
    rules.is_contended[1] = false;
    assert_in_range(seconds_timed_after(1000, UINT64_MAX), 101, 111);
    rules.times_only_contention = false;
    assert_in_range(seconds_timed_after(1000, UINT64_MAX), 1101, 1120);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_that_is_stuck_in_the_driver_counts_once_it_cannot_be_loading),
        cmocka_unit_test(by_default_only_contended_time_counts_and_never_a_standstill),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
