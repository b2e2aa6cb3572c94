/* The scheduler, with ledgers that the test writes in the workers' place. */
#include "host/daemon/policy/scheduler.h"

#include <sys/mman.h>

#include "host/daemon/policy/placement.h"
#include "testing.h"

enum {
    IDLE_TENANTS = 500
};

struct host_gpus host_gpus = {.count = 2};

/* On pages of its own, which can be made untouchable. */
struct simulated {
    struct account account;
    struct rules rules;
    struct worker worker;
    struct ledger_entry entry;
};

static void ask(struct simulated *tenant, uint8_t demand)
{
    tenant->entry.demand[0] = demand;
    scheduler_notice(&tenant->account);
    scheduler_update();
}

static struct simulated *add_tenant(uint8_t demand)
{
    struct simulated *tenant =
        mmap(NULL, sizeof *tenant, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(tenant, MAP_FAILED);
    tenant->account.limits = NO_LIMITS;
    tenant->account.rules = &tenant->rules;
    tenant->worker = (struct worker){.entry = &tenant->entry, .bell.fd = -1};
    list_init(&tenant->account.workers);
    list_init(&tenant->account.active_link);
    list_append(&tenant->account.workers, &tenant->worker.link);
    ask(tenant, demand);
    return tenant;
}

static void run_next_timer(void)
{
    assert_int_not_equal(timers_next(), NEVER);
    struct timespec until = to_timespec(timers_next() + 1);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    timers_run();
}

static void await_turn(const struct simulated *tenant)
{
    uint64_t deadline = clock_now() + 10 * SECOND;
    while (tenant->rules.gates[0] != GATE_TURN) {
        assert_true(timers_next() < deadline);
        run_next_timer();
    }
}

static void idle_tenants_are_not_looked_at_until_they_ring(void **state)
{
    (void)state;
    const uint8_t waiting = DEMAND_ATTACHED | DEMAND_WAITING;
    struct simulated *first = add_tenant(waiting), *idle = NULL;
    for (int i = 0; i < IDLE_TENANTS; i++) {
        idle = add_tenant(i % 2 ? DEMAND_ATTACHED : 0);
        assert_int_equal(mprotect(idle, sizeof *idle, PROT_NONE), 0);
    }
    assert_false(first->rules.is_contended[0]);
    struct simulated *second = add_tenant(waiting);
    assert_true(first->rules.is_contended[0] && second->rules.is_contended[0]);
    assert_false(first->rules.is_contended[1]);
    for (int turn = 0; turn < 6; turn++)
        await_turn(turn % 2 ? first : second);

    ask(second, DEMAND_ATTACHED);
    assert_false(first->rules.is_contended[0]);
    assert_int_equal(mprotect(idle, sizeof *idle, PROT_READ | PROT_WRITE), 0);
    ask(idle, waiting);
    await_turn(idle);
}

static void nothing_is_due_while_no_tenants_compete(void **state)
{
    (void)state;
    struct simulated *first = add_tenant(DEMAND_ATTACHED | DEMAND_WAITING);
    assert_int_equal(first->rules.gates[0], GATE_FREE);
    assert_int_equal(timers_next(), NEVER);
    struct simulated *second = add_tenant(DEMAND_ATTACHED | DEMAND_WAITING);
    assert_int_not_equal(timers_next(), NEVER);

    /* The one that stays gets the GPU, though nobody rings. */
    await_turn(second);
    scheduler_forget(&second->account);
    run_next_timer();
    assert_int_equal(first->rules.gates[0], GATE_FREE);
    assert_int_equal(timers_next(), NEVER);
    scheduler_forget(&first->account);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_due_while_no_tenants_compete),
        cmocka_unit_test(idle_tenants_are_not_looked_at_until_they_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
