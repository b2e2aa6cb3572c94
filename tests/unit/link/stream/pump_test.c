/* Pumps run on threads, joined by a socket pair. The test plays the program and the worker. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/stream/pump.h"
#include "one_view.h"
#include "testing.h"

struct end {
    struct channel user, pumped; /* two views of one region */
    struct connection connection;
    enum pump_side side;
    struct silence silence;
    pthread_t thread;
    bool ended_well;
    struct error error;
};

static void *run_pump(void *argument)
{
    struct end *end = argument;
    end->ended_well =
        pump_run(&end->pumped, &end->connection, end->side, &end->silence, &end->error);
    connection_close(&end->connection);
    channel_close(&end->pumped);
    return NULL;
}

static void start(struct end *end, enum pump_side side, int stream)
{
    *end =
        (struct end){.connection.fd = stream, .side = side, .silence.limit = USUAL_SILENCE_LIMIT};
    int pair[2];
    struct region region;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    assert_true(region_create(&region, CHANNEL_SMALLEST_REGION, &end->error));
    assert_true(channel_open(&end->user, pair[0], region, 0, &end->error));
    region.fd = dup(region.fd);
    assert_true(channel_open(&end->pumped, pair[1], region, 0, &end->error));
    assert_true(share_one_view(&end->user, &end->pumped));
    assert_int_equal(pthread_create(&end->thread, NULL, run_pump, end), 0);
}

/* Returns the other end of its stream. */
static int start_host(struct end *host)
{
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    start(host, PUMP_ON_HOST, pair[0]);
    return pair[1];
}

static void hang_up(struct end *first, struct end *second)
{
    channel_close(&first->user);
    pthread_join(first->thread, NULL);
    pthread_join(second->thread, NULL);
    assert_true(first->ended_well && second->ended_well);
    assert_false(channel_nap(&second->user, &(struct backoff){0}));
    channel_close(&second->user);
}

/* Sleeps on the doorbell, so a pump that fails to ring it hangs the test. */
static void expect(struct channel *channel, struct ring *ring, const void *data, size_t size)
{
    uint8_t piece[4096];
    for (size_t done = 0; done < size;) {
        size_t got = ring_read(ring, piece, min_u64(sizeof piece, size - done));
        assert_memory_equal(piece, (const uint8_t *)data + done, got);
        done += got;
        if (!got && !channel_sleep(channel, ring, &(struct backoff){0}, -1))
            assert_true(ring_readable(ring));
    }
}

static void put(struct channel *channel, struct ring *ring, const void *data, size_t size)
{
    assert_true(channel_write(channel, ring, data, size));
    channel_flush(channel, ring);
}

static uint8_t noise[3 * MIB];

static void every_ring_carries_its_bytes_in_order(void **state)
{
    (void)state;
    struct end host, guest;
    start(&guest, PUMP_IN_GUEST, start_host(&host));
    for (size_t size = 1; size < 256 * KIB; size += size / 8 + 1) {
        put(&guest.user, &guest.user.commands, noise, size);
        put(&guest.user, &guest.user.urgent, noise + 1, size);
        put(&host.user, &host.user.replies, noise + 2, size);
        expect(&host.user, &host.user.urgent, noise + 1, size);
        expect(&guest.user, &guest.user.replies, noise + 2, size);
        expect(&host.user, &host.user.commands, noise, size);
    }
    hang_up(&guest, &host);
}

static void a_full_command_ring_holds_up_no_other(void **state)
{
    (void)state;
    struct end host, guest;
    start(&guest, PUMP_IN_GUEST, start_host(&host));
    size_t both_rings = 2 * (size_t)guest.user.commands.size;
    put(&guest.user, &guest.user.commands, noise, both_rings);
    assert_int_equal(ring_writable(&guest.user.commands), 0);
    for (size_t i = 0; i < 16; i++) {
        put(&guest.user, &guest.user.urgent, noise + i, 100 * KIB);
        expect(&host.user, &host.user.urgent, noise + i, 100 * KIB);
        put(&host.user, &host.user.replies, noise + i, 100 * KIB);
        expect(&guest.user, &guest.user.replies, noise + i, 100 * KIB);
    }
    expect(&host.user, &host.user.commands, noise, both_rings);
    hang_up(&guest, &host);
}

static void a_workers_last_reply_arrives(void **state)
{
    (void)state;
    struct end host, guest;
    start(&guest, PUMP_IN_GUEST, start_host(&host));
    put(&host.user, &host.user.replies, "first", 5);
    expect(&guest.user, &guest.user.replies, "first", 5);
    ring_write(&host.user.replies, "last", 4);
    ring_publish(&host.user.replies);
    shutdown(host.user.socket, SHUT_RDWR);
    expect(&guest.user, &guest.user.replies, "last", 4);
    hang_up(&host, &guest);
}

static void records_may_arrive_a_byte_at_a_time(void **state)
{
    (void)state;
    static const char records[] = "\x10\x02\0\0ab"
                                  "\0\0\0\0"
                                  "\x12\x01\0\0!"
                                  "\x10\x01\0\0c";
    struct end host;
    int stream = start_host(&host);
    for (size_t i = 0; i < sizeof records - 1; i++) {
        assert_int_equal(write(stream, records + i, 1), 1);
        usleep(1000);
    }
    expect(&host.user, &host.user.commands, "abc", 3);
    expect(&host.user, &host.user.urgent, "!", 1);
    uint8_t credits[8];
    assert_int_equal(read(stream, credits, sizeof credits), sizeof credits);
    assert_memory_equal(credits, "\x20\0\0\x10\x22\0\0\x04", sizeof credits);
    close(stream);
    pthread_join(host.thread, NULL);
    assert_true(host.ended_well);
    channel_close(&host.user);
}

static void a_record_against_the_rules_ends_the_stream(void **state)
{
    (void)state;
    static const struct {
        uint32_t header;
        const char *complaint;
    } cases[] = {
        {0x10 | (MIB + 1) << 8, "credit"}, {0x11 | 1 << 8, "not part"}, {0x20 | 1 << 8, "not part"},
        {0x13 | 1 << 8, "not part"},       {0x30, "not part"},          {UINT32_MAX, "not part"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct end host;
        int stream = start_host(&host);
        assert_int_equal(write(stream, &cases[i].header, 4), 4);
        pthread_join(host.thread, NULL);
        assert_false(host.ended_well);
        assert_non_null(strstr(host.error.text, cases[i].complaint));
        assert_int_equal(ring_readable(&host.user.commands), 0);
        channel_close(&host.user);
        close(stream);
    }
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)(i * i * 2654435761u >> 17);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_ring_carries_its_bytes_in_order),
        cmocka_unit_test(a_full_command_ring_holds_up_no_other),
        cmocka_unit_test(a_workers_last_reply_arrives),
        cmocka_unit_test(records_may_arrive_a_byte_at_a_time),
        cmocka_unit_test(a_record_against_the_rules_ends_the_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
