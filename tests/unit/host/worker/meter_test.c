/* The meter by itself, with a clock that the test moves forward. */
#include "host/worker/meter.h"

#include <stdlib.h>

#include "host/worker/books.h"
#include "host/worker/console.h"
#include "host/worker/session.h"
#include "testing.h"

static struct rules rules = {.gates = {GATE_FREE}};
static struct ledger_entry entry;
static _Atomic time_t skipped;

struct books books = {.rules = &rules, .own = &entry};
struct backend backend;

unsigned books_gpu(unsigned ordinal)
{
    return ordinal;
}

void books_note_fault(enum fault fault)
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

static void a_batch_that_is_stuck_in_the_driver_counts_once_it_cannot_be_loading(void **state)
{
    (void)state;
    backend.cuCtxSetCurrent = set_current;
    struct meter *meter;
    assert_int_equal(meter_open(0, NULL, &meter), CUDA_SUCCESS);
    assert_true(meter_begin_batch(meter, 4, true));
    skipped += LOADING_TIME / SECOND / 2;
    assert_int_equal(meters_longest_launch(), 0);
    skipped += LOADING_TIME / SECOND / 2 + 4000;
    assert_in_range(meters_longest_launch(), 1000 * SECOND, 1100 * SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_that_is_stuck_in_the_driver_counts_once_it_cannot_be_loading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
