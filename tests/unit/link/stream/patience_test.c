#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "link/stream/patience.h"
#include "testing.h"

static void stand_still(int signal)
{
    (void)signal;
    poll(NULL, 0, 500);
}

static void a_pause_in_the_middle_of_a_wait_is_not_counted(void **state)
{
    (void)state;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = stand_still}, NULL);
    ualarm(20 * 1000, 0);
    struct patience patience = {.length = 400 * MILLISECOND};
    uint64_t began = clock_now();
    assert_false(patience_wait(&patience, -1, 0));
    assert_true(clock_now() - began >= 800 * MILLISECOND);
}

static unsigned signs_left;

static bool gives_signs(void)
{
    return signs_left && signs_left--;
}

static void it_lasts_while_the_peer_is_at_work_and_no_longer(void **state)
{
    (void)state;
    signs_left = 5;
    struct patience patience = {.length = MILLISECOND, .peer_is_at_work = gives_signs};
    assert_false(patience_wait(&patience, -1, 0));
    assert_int_equal(signs_left, 0);
    assert_int_equal(patience_left(&patience), 0);
}

static void a_partial_wait_leaves_the_rest(void **state)
{
    (void)state;
    struct patience patience = {.length = SECOND};
    assert_false(patience_wait_up_to(&patience, MILLISECOND, -1, 0));
    assert_int_equal(patience_left(&patience), SECOND - MILLISECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pause_in_the_middle_of_a_wait_is_not_counted),
        cmocka_unit_test(it_lasts_while_the_peer_is_at_work_and_no_longer),
        cmocka_unit_test(a_partial_wait_leaves_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
