#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel/frame.h"
#include "one_view.h"
#include "testing.h"

struct ends {
    struct channel guest, worker;
    struct inbox inbox;
};

static int open_ends(void **state)
{
    struct ends *ends = *state = calloc(1, sizeof *ends);
    struct region region;
    struct error error;
    int sockets[2];
    if (!region_create(&region, CHANNEL_SMALLEST_REGION, &error) ||
        socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) < 0)
        return -1;
    struct region twin = {dup(region.fd), 0, region.size};
    return !channel_open(&ends->guest, sockets[0], region, 0, &error) ||
           !channel_open(&ends->worker, sockets[1], twin, 0, &error) ||
           !share_one_view(&ends->guest, &ends->worker);
}

static int close_ends(void **state)
{
    struct ends *ends = *state;
    channel_close(&ends->guest);
    channel_close(&ends->worker);
    buffer_free(&ends->inbox.bytes);
    free(ends);
    return 0;
}

enum {
    MESSAGES = 3000
};

/* Mostly tiny, so that the consumer often sleeps, and now and then larger than the ring. */
static size_t make_message(uint64_t *seed, uint8_t *bytes)
{
    uint64_t bits = test_random(seed);
    size_t size = bits % 200 == 0 ? LARGEST_FRAME - (bits >> 20) % 9 : bits % 300;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(bits + i * 7 + (i >> 8));
    return size;
}

static void *send_messages(void *argument)
{
    struct channel *channel = argument;
    uint8_t *bytes = malloc(LARGEST_FRAME);
    uint64_t seed = 5;
    for (int i = 0; i < MESSAGES; i++) {
        size_t size = make_message(&seed, bytes), head = size / 3;
        frame_send(channel, &channel->commands, bytes, head, bytes + head, size - head);
        if (i % 4 == 0)
            usleep(1);
    }
    free(bytes);
    return NULL;
}

static void stream_messages(struct ends *ends)
{
    pthread_t sender;
    pthread_create(&sender, NULL, send_messages, &ends->guest);
    uint8_t *expected = malloc(LARGEST_FRAME);
    uint64_t seed = 5;
    struct ring *ring = &ends->worker.commands;
    for (int i = 0; i < MESSAGES; i++) {
        const uint8_t *message;
        size_t size;
        while (inbox_next(&ends->inbox, ring, &message, &size) == INBOX_EMPTY)
            assert_true(channel_sleep(&ends->worker, ring, &(struct backoff){0}, -1));
        assert_int_equal(size, make_message(&seed, expected));
        assert_true(memcmp(message, expected, size) == 0);
    }
    free(expected);
    pthread_join(sender, NULL);
}

static void a_consumer_that_never_spins_misses_no_doorbell(void **state)
{
    stream_messages(*state);
}

static void a_polled_channel_carries_messages_across_the_counters_wrap(void **state)
{
    struct ends *ends = *state;
    ends->guest.flags = ends->worker.flags = CHANNEL_POLLED;
    struct ring *producer = &ends->guest.commands;
    uint32_t start = UINT32_MAX - 1000;
    producer->position = producer->peer = ends->worker.commands.position = start;
    producer->shared->head = producer->shared->tail = start;
    stream_messages(ends);
}

static void the_doorbell_rings_once_for_each_sleep(void **state)
{
    struct ends *ends = *state;
    struct ring *producer = &ends->guest.commands, *consumer = &ends->worker.commands;
    assert_false(ring_needs_doorbell(producer));
    for (int i = 0; i < 2; i++) {
        enum doorbell doorbell = i % 2 ? DOORBELL_FUTEX : DOORBELL_SOCKET;
        assert_true(ring_begin_sleep(consumer, doorbell));
        assert_int_equal(ring_doorbell(producer), doorbell);
        assert_true(ring_needs_doorbell(producer));
        assert_false(ring_needs_doorbell(producer));
        ring_end_sleep(consumer);
        assert_false(ring_needs_doorbell(producer));
    }
}

static void a_dead_peer_ends_every_kind_of_wait(void **state)
{
    struct ends *ends = *state;
    struct channel *guest = &ends->guest;
    channel_close(&ends->worker);
    assert_false(channel_sleep(guest, &guest->replies, &(struct backoff){0}, -1));
    assert_false(channel_nap(guest, &(struct backoff){0}));
    static const uint8_t more_than_fits[2 * MIB];
    assert_false(channel_write(guest, &guest->commands, more_than_fits, sizeof more_than_fits));
}

static void an_impossible_length_breaks_the_inbox(void **state)
{
    struct ends *ends = *state;
    uint32_t length = LARGEST_FRAME + 1;
    ring_write(&ends->guest.commands, &length, sizeof length);
    ring_publish(&ends->guest.commands);
    const uint8_t *message;
    size_t size;
    assert_int_equal(inbox_next(&ends->inbox, &ends->worker.commands, &message, &size),
                     INBOX_BROKEN);
}

static void junk_counters_never_reach_outside_the_ring(void **state)
{
    struct ends *ends = *state;
    struct ring *ring = &ends->worker.urgent;
    static uint8_t bytes[4 * MIB];
    uint64_t seed = 3;
    for (int i = 0; i < 500; i++) {
        ring->shared->head = test_random(&seed);
        ring->shared->tail = test_random(&seed);
        assert_in_range(ring_read(ring, bytes, sizeof bytes), 0, ring->size);
        assert_in_range(ring_write(ring, bytes, sizeof bytes), 0, ring->size);
    }
}

static unsigned mentions;

static void count_mention(void)
{
    mentions++;
}

static void each_silence_of_the_host_is_mentioned_once(void **state)
{
    struct ends *ends = *state;
    struct channel *guest = &ends->guest, *agent = &ends->worker;
    guest->say_host_is_silent = count_mention;
    for (unsigned silences = 0; silences < 3; silences++) {
        channel_mark_silence(&agent->region, agent->socket, false);
        channel_mention_silence(guest);
        assert_int_equal(mentions, silences);
        for (int repeat = 0; repeat < 2; repeat++) {
            channel_mark_silence(&agent->region, agent->socket, true);
            /* Nothing else would end this sleep. */
            assert_true(channel_sleep(guest, &guest->replies, &(struct backoff){0}, -1));
            channel_mention_silence(guest);
            assert_int_equal(mentions, silences + 1);
        }
    }
}

static void a_wait_for_room_mentions_a_silent_host(void **state)
{
    struct ends *ends = *state;
    struct channel *guest = &ends->guest, *agent = &ends->worker;
    static uint8_t bytes[MIB];
    mentions = 0;
    guest->say_host_is_silent = count_mention;
    channel_mark_silence(&agent->region, agent->socket, true);
    shutdown(agent->socket, SHUT_RDWR);
    assert_true(channel_write(guest, &guest->commands, bytes, guest->commands.size));
    assert_int_equal(mentions, 0);
    assert_false(channel_write(guest, &guest->commands, bytes, 1));
    assert_int_equal(mentions, 1);
}

#define WITH_ENDS(test) cmocka_unit_test_setup_teardown(test, open_ends, close_ends)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_ENDS(a_consumer_that_never_spins_misses_no_doorbell),
        WITH_ENDS(a_polled_channel_carries_messages_across_the_counters_wrap),
        WITH_ENDS(the_doorbell_rings_once_for_each_sleep),
        WITH_ENDS(a_dead_peer_ends_every_kind_of_wait),
        WITH_ENDS(an_impossible_length_breaks_the_inbox),
        WITH_ENDS(junk_counters_never_reach_outside_the_ring),
        WITH_ENDS(each_silence_of_the_host_is_mentioned_once),
        WITH_ENDS(a_wait_for_room_mentions_a_silent_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
