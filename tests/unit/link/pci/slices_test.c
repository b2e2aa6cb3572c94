/* The agent's side against a real host, step by step, on a clock that the test moves. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/pci/slices.h"
#include "rig.h"
#include "testing.h"

static struct slices slices;
static struct throttle log_limit;
static uint64_t now = SECOND;

static void agent_step(uint64_t time)
{
    slices_listen(&slices, now += time);
    slices_publish(&slices);
}

static void exchange(void)
{
    agent_step(MILLISECOND);
    pci_host_tick(rig.host);
    agent_step(MILLISECOND);
}

static void attach(void)
{
    struct error error;
    log_limit = LOG_THROTTLE;
    if (!slices_open(&slices, rig.path, &log_limit, &error))
        assert_string_equal(error.text, "");
    exchange();
}

/* Returns the process's end. A grant that is left unread there holds the slice, as it would. */
static int connect_process(void)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_true(slices_take(&slices, (struct client){ends[0], now + 1500 * MILLISECOND}));
    return ends[1];
}

static bool is_cut_off(int process)
{
    return poll(&(struct pollfd){process, POLLRDHUP, 0}, 1, 0) == 1;
}

static void finish(int process)
{
    close(process);
    slices_close(&slices);
}

static void a_slice_is_cleared_only_after_its_process_even_by_a_new_agent(void **state)
{
    (void)state;
    attach();
    int old = connect_process();
    exchange();
    set_word_at(rig.fd, 2 * MIB, 1);
    slices_close(&slices);
    assert_true(is_cut_off(old));
    rig_reap(0);

    attach();
    int young = connect_process();
    exchange();
    assert_int_equal(rig.last_slice.offset, 18 * MIB);
    assert_int_equal(word_at(rig.fd, 2 * MIB), 1);
    close(old);
    exchange();
    assert_int_equal(word_at(rig.fd, 2 * MIB), 0);
    finish(young);
}

static void a_workers_end_cuts_off_its_process_alone(void **state)
{
    (void)state;
    attach();
    int first = connect_process(), second = connect_process();
    exchange();
    kill(rig.workers[0], SIGKILL);
    rig_reap(0);
    exchange();
    assert_true(is_cut_off(first));
    assert_false(is_cut_off(second));
    close(first);
    finish(second);
}

static void a_silent_host_has_three_seconds_but_not_four(void **state)
{
    (void)state;
    attach();
    int process = connect_process();
    exchange();
    for (int step = 0; step < 4; step++)
        agent_step(HEARTBEAT);
    assert_false(is_cut_off(process));
    agent_step(HEARTBEAT);
    assert_true(is_cut_off(process));
    finish(process);
}

static void a_request_survives_a_restart_of_the_host(void **state)
{
    (void)state;
    attach();
    int process = connect_process();
    slices_publish(&slices);
    rig_restart_host();
    assert_int_equal(rig.starts, 0);
    exchange();
    assert_int_equal(slices_count_in(&slices, SLICE_GRANTED), 1);
    finish(process);
}

static void the_hosts_refusal_reaches_the_process(void **state)
{
    (void)state;
    rig.refusal = "this tenant is resting";
    attach();
    int process = connect_process();
    exchange();
    char grant[1024];
    ssize_t size = recv(process, grant, sizeof grant, MSG_DONTWAIT);
    assert_true(size > 0);
    assert_non_null(memmem(grant, size, rig.refusal, strlen(rig.refusal)));
    finish(process);
}

static void nothing_is_written_while_the_header_is_missing(void **state)
{
    (void)state;
    attach();
    int process = connect_process();
    set_word_at(rig.fd, 0, 0);
    set_word_at(rig.fd, SLICE_BOARDS_OFFSET, 7);
    agent_step(MILLISECOND);
    finish(process);
    assert_int_equal(word_at(rig.fd, SLICE_BOARDS_OFFSET), 7);
}

static void a_device_smaller_than_the_file_has_the_slices_that_fit(void **state)
{
    (void)state;
    assert_int_equal(ftruncate(rig.fd, 64 * MIB), 0);
    attach();
    assert_int_equal(slices.count, 3);
    slices_close(&slices);
}

static void slices_that_are_not_whole_units_are_not_used(void **state)
{
    (void)state;
    struct host_board board;
    assert_int_equal(pread(rig.fd, &board, sizeof board, HOST_BOARD_OFFSET), sizeof board);
    board.slice_size++;
    board_seal(&board, sizeof board);
    assert_int_equal(pwrite(rig.fd, &board, sizeof board, HOST_BOARD_OFFSET), sizeof board);
    struct error error;
    assert_false(slices_open(&slices, rig.path, &log_limit, &error));
}

static void a_newer_host_is_named_as_such(void **state)
{
    (void)state;
    struct error error;
    set_word_at(rig.fd, offsetof(struct host_board, version), PCI_LINK_VERSION + 1);
    assert_false(slices_open(&slices, rig.path, &log_limit, &error));
    assert_mentions(error.text, "Upgrade vgpu on the guest");
    assert_int_equal(word_at(rig.fd, SLICE_BOARDS_OFFSET), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HOST_TEST(a_slice_is_cleared_only_after_its_process_even_by_a_new_agent),
        HOST_TEST(a_workers_end_cuts_off_its_process_alone),
        HOST_TEST(a_silent_host_has_three_seconds_but_not_four),
        HOST_TEST(a_request_survives_a_restart_of_the_host),
        HOST_TEST(the_hosts_refusal_reaches_the_process),
        HOST_TEST(nothing_is_written_while_the_header_is_missing),
        HOST_TEST(a_device_smaller_than_the_file_has_the_slices_that_fit),
        HOST_TEST(slices_that_are_not_whole_units_are_not_used),
        HOST_TEST(a_newer_host_is_named_as_such),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
