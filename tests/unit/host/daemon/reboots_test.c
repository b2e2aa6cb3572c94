#include "host/daemon/admission/reboots.h"
#include "testing.h"

struct machine {
    uint64_t installation, hardware;
    struct peer peer;
};

static const struct machine plain = {7, 0, {.name = "192.0.2.1"}};
static struct list boots;

static int start_afresh(void **state)
{
    (void)state;
    list_init(&boots);
    return 0;
}

static int forget_all(void **state)
{
    (void)state;
    reboots_forget(&boots);
    return 0;
}

/* The times are in seconds. */
static struct boot *hear(const struct machine *machine, uint64_t id, uint64_t now, uint64_t age)
{
    struct identity identity = {id, machine->installation, machine->hardware, age * SECOND};
    return reboots_note(&boots, &identity, &machine->peer, now * SECOND);
}

static void a_new_boot_succeeds_only_what_is_the_same_machine(void **state)
{
    static const struct {
        struct machine before, after;
        bool is_same;
    } cases[] = {
        {{7, 0, {"a", 0}}, {7, 0, {"a", 0}}, true},  {{7, 0, {"a", 0}}, {8, 0, {"a", 0}}, false},
        {{7, 0, {"a", 0}}, {7, 0, {"b", 0}}, false}, {{0, 0, {"a", 0}}, {0, 0, {"a", 0}}, false},
        {{7, 1, {"a", 0}}, {7, 1, {"b", 0}}, true},  {{7, 1, {"a", 0}}, {7, 2, {"a", 0}}, false},
        {{7, 0, {"a", 0}}, {7, 1, {"a", 0}}, true},  {{7, 1, {"a", 0}}, {8, 1, {"a", 0}}, false},
        {{7, 1, {"3", 3}}, {8, 2, {"3", 3}}, true},  {{7, 1, {"3", 3}}, {7, 1, {"4", 4}}, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct boot *before = hear(&cases[i].before, 1, 10, 0);
        struct boot *after = hear(&cases[i].after, 2, 20, 0);
        assert_int_equal(boot_seems_over(before), cases[i].is_same);
        assert_false(boot_seems_over(after));
        forget_all(state);
    }
}

static void another_agent_of_the_same_boot_ends_nothing(void **state)
{
    (void)state;
    struct boot *boot = hear(&plain, 1, 10, 0);
    assert_ptr_equal(hear(&plain, 1, 20, 0), boot);
    assert_null(hear(&plain, 0, 30, 0));
    assert_false(boot_seems_over(boot));
}

static void a_boot_that_speaks_again_has_a_clone_and_so_have_all_like_it(void **state)
{
    (void)state;
    struct boot *first = hear(&plain, 1, 10, 0), *second = hear(&plain, 2, 20, 0);
    reboots_note_alive(&boots, first, 21 * SECOND);
    struct boot *third = hear(&plain, 3, 30, 0);
    hear(&plain, 4, 40, 0);
    assert_false(boot_seems_over(first) || boot_seems_over(second) || boot_seems_over(third));
}

static void a_clone_that_was_idle_all_along_is_no_successor(void **state)
{
    struct boot *paused = hear(&plain, 1, 50, 0);
    hear(&plain, 2, 60, 55);
    assert_false(boot_seems_over(paused));
    forget_all(state);

    /* Its agent has restarted, but the host remembers the boot. */
    hear(&plain, 2, 10, 0);
    paused = hear(&plain, 1, 50, 0);
    hear(&plain, 2, 60, 0);
    assert_false(boot_seems_over(paused));
}

static void a_clone_that_started_while_the_other_spoke_is_no_successor(void **state)
{
    (void)state;
    struct boot *paused = hear(&plain, 1, 10, 0);
    reboots_note_alive(&boots, paused, 50 * SECOND);
    hear(&plain, 2, 60, 20);
    assert_false(boot_seems_over(paused));
}

static void a_machine_may_restart_again_and_again_in_bounded_memory(void **state)
{
    (void)state;
    struct boot *held = hear(&plain, 1, 1, 0), *last = held;
    held->streams = 1;
    for (uint64_t id = 2; id < 500; id++) {
        struct boot *next = hear(&plain, id, id, 0);
        assert_true(boot_seems_over(last));
        last = next;
    }
    unsigned count = 0;
    FOR_EACH (const struct boot, boot, &boots)
        count++;
    assert_in_range(count, 2, 100);
    assert_ptr_equal(boots.next, &held->link);
}

#define WITH_BOOTS(test) cmocka_unit_test_setup_teardown(test, start_afresh, forget_all)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_BOOTS(a_new_boot_succeeds_only_what_is_the_same_machine),
        WITH_BOOTS(another_agent_of_the_same_boot_ends_nothing),
        WITH_BOOTS(a_boot_that_speaks_again_has_a_clone_and_so_have_all_like_it),
        WITH_BOOTS(a_clone_that_was_idle_all_along_is_no_successor),
        WITH_BOOTS(a_clone_that_started_while_the_other_spoke_is_no_successor),
        WITH_BOOTS(a_machine_may_restart_again_and_again_in_bounded_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
