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
    assert_true(slices_take(&slices, (struct client){ends[0], now + 1500 * MILLISECOND, true}));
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
    assert_int_equal(rig.last_slice.offset, 10 * MIB);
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

static void a_silent_host_is_waited_for(void **state)
{
    (void)state;
    attach();
    int process = connect_process();
    exchange();
    for (int step = 0; step < 2000; step++)
        agent_step(HEARTBEAT);
    assert_true(slices.is_silent);
    exchange();
    assert_false(slices.is_silent);
    assert_false(is_cut_off(process));
    finish(process);
}

static void a_host_whose_board_stays_junk_is_not_waited_for(void **state)
{
    (void)state;
    attach();
    int process = connect_process();
    exchange();
    set_word_at(rig.fd, offsetof(struct host_board, beat), 0);
    agent_step(3600 * SECOND);
    assert_false(is_cut_off(process));
    for (int step = 0; step < 3; step++)
        agent_step(HEARTBEAT);
    assert_true(is_cut_off(process));
    finish(process);
}

/* Leaves a worker on the first slice, whose agent shows no lock. */
static void ask_as_another_agent(struct lock_space locks)
{
    struct slice_board board = {
        .epoch = slices.claims.host.epoch, .beat = now, .wish = 50, .locks = locks};
    board_seal(&board, sizeof board);
    assert_int_equal(pwrite(rig.fd, &board, sizeof board, SLICE_BOARDS_OFFSET), sizeof board);
    pci_host_tick(rig.host);
}

static void a_slice_of_an_agent_whose_locks_are_out_of_sight_is_left_alone(void **state)
{
    (void)state;
    attach();
    for (int step = 0; step < 10; step++) {
        ask_as_another_agent((struct lock_space){slices.claims.device.locks.boot,
                                                 slices.claims.device.locks.file + 1});
        agent_step(HEARTBEAT);
        exchange();
    }
    assert_int_equal(slices.claims.host.states[0], WORKER_RUNNING);

    set_word_at(rig.fd, 2 * MIB, 1);
    for (int step = 0; step < 5; step++)
        agent_step(HEARTBEAT);
    rig_reap(0);
    exchange();
    assert_true(slices_are_settled(&slices));
    int process = connect_process();
    exchange();
    /* Its program may still be running. */
    assert_int_equal(rig.last_slice.offset, 10 * MIB);
    assert_int_equal(word_at(rig.fd, 2 * MIB), 1);
    finish(process);
}

static void a_slice_of_an_earlier_boot_is_disowned_at_once(void **state)
{
    (void)state;
    attach();
    ask_as_another_agent((struct lock_space){slices.claims.device.locks.boot + 1,
                                             slices.claims.device.locks.file + 1});
    set_word_at(rig.fd, 2 * MIB, 1);
    exchange();
    rig_reap(0);
    assert_int_equal(word_at(rig.fd, 2 * MIB), 0);
    slices_close(&slices);
}

static void an_untrusted_process_gets_memory_of_its_own_which_the_agent_pumps(void **state)
{
    (void)state;
    attach();
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_true(slices_take(&slices, (struct client){ends[0], now + SECOND, false}));
    exchange();
    assert_int_equal(rig.last_flags, CHANNEL_POLLED | CHANNEL_PRIVATE_ARENA);
    struct channel process, worker;
    struct bus_address bus;
    struct error error;
    assert_true(grant_ask(ends[1], clock_now() + SECOND, &process, &bus, &error));
    assert_int_equal(lseek(process.region.fd, 0, SEEK_END), 8 * MIB);
    assert_true(channel_open(&worker, -1, (struct region){dup(rig.fd), 2 * MIB, 8 * MIB},
                             CHANNEL_POLLED, &error));

    char text[8] = "";
    assert_true(channel_write(&process, &process.commands, "command", sizeof text));
    channel_flush(&process, &process.commands);
    for (int round = 0; !ring_read(&worker.commands, text, sizeof text); round++)
        assert_true(round < 30000 && usleep(1000) == 0);
    assert_string_equal(text, "command");

    /* What a worker says last arrives before the socket closes. */
    assert_true(channel_write(&worker, &worker.replies, "goodbye", sizeof text));
    channel_flush(&worker, &worker.replies);
    slices_close(&slices);
    assert_int_equal(poll(&(struct pollfd){process.socket, POLLRDHUP, 0}, 1, 30000), 1);
    ring_read(&process.replies, text, sizeof text);
    assert_string_equal(text, "goodbye");
    channel_close(&process);
    channel_close(&worker);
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
    assert_int_equal(slices.count, 7);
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
        HOST_TEST(a_silent_host_is_waited_for),
        HOST_TEST(a_host_whose_board_stays_junk_is_not_waited_for),
        HOST_TEST(a_slice_of_an_agent_whose_locks_are_out_of_sight_is_left_alone),
        HOST_TEST(a_slice_of_an_earlier_boot_is_disowned_at_once),
        HOST_TEST(an_untrusted_process_gets_memory_of_its_own_which_the_agent_pumps),
        HOST_TEST(a_request_survives_a_restart_of_the_host),
        HOST_TEST(the_hosts_refusal_reaches_the_process),
        HOST_TEST(nothing_is_written_while_the_header_is_missing),
        HOST_TEST(a_device_smaller_than_the_file_has_the_slices_that_fit),
        HOST_TEST(slices_that_are_not_whole_units_are_not_used),
        HOST_TEST(a_newer_host_is_named_as_such),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
