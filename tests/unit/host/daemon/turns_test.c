/* The policy, on a simulated clock, with tenants that behave as workers do. */
#include "host/daemon/policy/turns.h"

#include "testing.h"

#define STEP (10 * MICROSECOND)
#define IDLE_GAP (500 * MICROSECOND)

struct tenant {
    uint64_t weight, ceiling;
    uint64_t kernel, pause; /* it rests after each kernel */
    uint64_t starts_at;

    struct share share;
    uint64_t left, drained_at, asks_at;
    uint64_t used, longest_wait;
};

static struct turns turns;
static uint64_t now, overlap;

static int reset(void **state)
{
    (void)state;
    turns_init(&turns);
    now = SECOND;
    return 0;
}

/* True if its demand has changed. */
static bool act(struct tenant *tenant, unsigned running)
{
    struct share *share = &tenant->share;
    bool was_waiting = share->waiting, was_active = share->active;
    if (tenant->left) {
        uint64_t progress = min_u64(tenant->left, STEP / running);
        tenant->used += progress;
        tenant->left -= progress;
        tenant->drained_at = now;
        tenant->asks_at = now + tenant->pause;
    }
    tenant->asks_at = max_u64(tenant->asks_at, SECOND + tenant->starts_at);
    bool asks = !tenant->left && now >= tenant->asks_at;
    if (asks && share->gate != GATE_CLOSED) {
        tenant->longest_wait = max_u64(tenant->longest_wait, now - tenant->asks_at);
        tenant->left = tenant->kernel;
    }
    share->waiting = asks && !tenant->left;
    share->active =
        tenant->left || (share->gate != GATE_CLOSED && now < tenant->drained_at + IDLE_GAP);
    return was_waiting != share->waiting || was_active != (bool)share->active;
}

static void run(struct tenant *tenants, size_t count, uint64_t duration)
{
    overlap = 0;
    for (struct tenant *tenant = tenants; tenant < tenants + count; tenant++) {
        tenant->share.weight = tenant->weight;
        tenant->share.ceiling = tenant->ceiling;
        tenant->used = tenant->longest_wait = 0;
        turns_join(&turns, &tenant->share);
    }
    for (uint64_t end = now + duration, due = 0; now < end; now += STEP) {
        unsigned running = 0;
        for (size_t i = 0; i < count; i++)
            running += tenants[i].left != 0;
        overlap += running > 1 ? STEP : 0;
        bool changed = false;
        for (size_t i = 0; i < count; i++)
            changed |= act(&tenants[i], running ? running : 1);
        if (changed || now >= due)
            due = turns_step(&turns, now);
    }
}

static void assert_share(const struct tenant *tenant, uint64_t duration, double expected)
{
    double share = (double)tenant->used / (double)duration;
    assert_float_equal(share, expected, expected * 0.03);
}

static void time_follows_the_weights_whatever_the_kernels(void **state)
{
    (void)state;
    struct tenant tenants[] = {{.weight = 8, .kernel = 100 * MICROSECOND},
                               {.weight = 4, .kernel = 70 * MILLISECOND},
                               {.weight = 2, .kernel = MILLISECOND},
                               {.weight = 1, .kernel = 25 * MILLISECOND}};
    run(tenants, COUNT_OF(tenants), 30 * SECOND);
    for (size_t i = 0; i < COUNT_OF(tenants); i++)
        assert_share(&tenants[i], 30 * SECOND, (double)tenants[i].weight / 15);
    assert_int_equal(overlap, 0);
}

static void very_long_kernels_are_overtaken_and_paid_for(void **state)
{
    (void)state;
    struct tenant tenants[] = {{.weight = 3, .kernel = MILLISECOND},
                               {.weight = 1, .kernel = 500 * MILLISECOND}};
    run(tenants, COUNT_OF(tenants), 60 * SECOND);
    assert_share(&tenants[0], 60 * SECOND, 0.75);
    assert_share(&tenants[1], 60 * SECOND, 0.25);
    assert_in_range(tenants[0].longest_wait, PATIENCE, PATIENCE + 2 * TURN);
}

static void a_tenant_that_syncs_after_each_kernel_keeps_its_turn(void **state)
{
    (void)state;
    struct tenant tenants[] = {
        {.weight = 3, .kernel = 900 * MICROSECOND, .pause = 100 * MICROSECOND},
        {.weight = 1, .kernel = MILLISECOND}};
    run(tenants, COUNT_OF(tenants), 10 * SECOND);
    assert_share(&tenants[0], 10 * SECOND, 0.75 * 0.9);
    assert_share(&tenants[1], 10 * SECOND, 0.25);
}

static void a_light_tenant_waits_little_and_leaves_the_rest(void **state)
{
    (void)state;
    struct tenant tenants[] = {
        {.weight = 100, .kernel = MILLISECOND},
        {.weight = 1, .kernel = 50 * MICROSECOND, .pause = 123 * MILLISECOND}};
    run(tenants, COUNT_OF(tenants), 10 * SECOND);
    assert_in_range(tenants[1].longest_wait, 1, TURN);
    assert_share(&tenants[0], 10 * SECOND, 1);
}

static void idle_time_earns_no_credit(void **state)
{
    (void)state;
    struct tenant tenants[] = {{.weight = 1, .kernel = MILLISECOND},
                               {.weight = 1, .kernel = MILLISECOND},
                               {.weight = 1, .kernel = MILLISECOND, .starts_at = 5 * SECOND}};
    run(tenants, COUNT_OF(tenants), 5 * SECOND);
    assert_share(&tenants[0], 5 * SECOND, 0.5);
    run(tenants, COUNT_OF(tenants), 3 * SECOND);
    assert_share(&tenants[2], 3 * SECOND, 1.0 / 3);
    assert_in_range(tenants[0].longest_wait, TURN, 5 * TURN);
}

static void a_ceiling_holds_alone_and_beside_others(void **state)
{
    (void)state;
    struct tenant tenants[] = {{.weight = 10, .ceiling = 20, .kernel = 3 * MILLISECOND},
                               {.weight = 1, .kernel = MILLISECOND}};
    run(tenants, 1, 10 * SECOND);
    assert_share(&tenants[0], 10 * SECOND, 0.2);
    run(tenants, 2, 10 * SECOND);
    assert_share(&tenants[0], 10 * SECOND, 0.2);
    assert_share(&tenants[1], 10 * SECOND, 0.8);
    tenants[0].ceiling = 0;
    run(tenants, 2, 10 * SECOND);
    assert_share(&tenants[0], 10 * SECOND, 10.0 / 11);
}

static void a_lone_tenant_is_free_and_needs_no_timer(void **state)
{
    (void)state;
    struct tenant tenants[] = {{.weight = 1, .kernel = MILLISECOND},
                               {.weight = 1, .kernel = MILLISECOND}};
    run(tenants, 2, SECOND);
    turns_leave(&turns, &tenants[0].share);
    assert_int_equal(turns_step(&turns, now), UINT64_MAX);
    assert_int_equal(tenants[0].share.gate, GATE_CLOSED);
    assert_int_equal(tenants[1].share.gate, GATE_FREE);
}

static void a_pause_of_the_host_is_charged_to_nobody(void **state)
{
    (void)state;
    struct tenant tenants[] = {{.weight = 1, .kernel = MILLISECOND},
                               {.weight = 1, .kernel = MILLISECOND}};
    run(tenants, 2, SECOND + TURN / 2);
    now += 600 * SECOND;
    run(tenants, 2, 2 * SECOND);
    assert_share(&tenants[0], 2 * SECOND, 0.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(time_follows_the_weights_whatever_the_kernels, reset),
        cmocka_unit_test_setup(very_long_kernels_are_overtaken_and_paid_for, reset),
        cmocka_unit_test_setup(a_tenant_that_syncs_after_each_kernel_keeps_its_turn, reset),
        cmocka_unit_test_setup(a_light_tenant_waits_little_and_leaves_the_rest, reset),
        cmocka_unit_test_setup(idle_time_earns_no_credit, reset),
        cmocka_unit_test_setup(a_ceiling_holds_alone_and_beside_others, reset),
        cmocka_unit_test_setup(a_lone_tenant_is_free_and_needs_no_timer, reset),
        cmocka_unit_test_setup(a_pause_of_the_host_is_charged_to_nobody, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
