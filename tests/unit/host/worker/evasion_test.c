/* A guest cannot slip past the watchdog, or the bound on replies, by how it paces its commands. */
#include <poll.h>
#include <sys/wait.h>

#include "raw_guest.h"
#include "testing.h"

#define FRAME 64 /* divides the ring */
#define DEADLINE (30 * SECOND)

enum {
    MODULE = FREE_ID,
    FOREVER
};

static struct raw_guest raw;
static struct raw_guest *const guest = &raw;

static void open_session(unsigned channel_flags)
{
    raw_guest_start_with_flags(guest, channel_flags);
    raw_guest_open_session(guest);
}

static int load_endless_kernel(void **state)
{
    (void)state;
    static const char ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                              ".entry forever() {\nagain: bra again;\n}\n";
    open_session(0);
    guest->rules->kernel_time = MILLISECOND;
    return QUEUE(guest, MODULE_APPEND, module_append, 0, 0, {ptx, sizeof ptx - 1}) ||
           CALL(guest, MODULE_LOAD, module_load, CONTEXT, MODULE, {0}, 0) ||
           CALL(guest, MODULE_FUNCTION, module_function, MODULE, FOREVER, {"forever", 7});
}

static bool worker_ends_within(uint64_t time)
{
    return poll(&(struct pollfd){guest->channel.socket, POLLRDHUP, 0}, 1,
                (int)(time / MILLISECOND)) > 0;
}

/* Returns the size of the frame. It must start zeroed, and ends in a zero. */
static size_t frame_launch(uint8_t frame[FRAME], uint32_t function, size_t padding)
{
    COMPOSE(guest, LAUNCH, launch, STREAM, function, {1, 1, 1}, {1, 1, 1}, 0, false,
            {frame, padding});
    uint32_t length = guest->message.size + padding;
    memcpy(frame, &length, sizeof length);
    memcpy(frame + sizeof length, guest->message.head, guest->message.size);
    return sizeof length + length;
}

/*
 * Launches the endless kernel, and leaves the worker no pause after it, however slow this process
 * is: the ring is filled with refused launches, and its head is put many laps ahead.
 */
static void launch_and_flood(void)
{
    struct ring *ring = &guest->channel.commands;
    uint8_t endless[FRAME] = {0}, refused[FRAME] = {0};
    size_t size = frame_launch(endless, FOREVER, 0);
    ring_write(ring, endless, size - 1);
    channel_flush(&guest->channel, ring);
    while (ring_writable(ring) < ring->size)
        assert_false(worker_ends_within(MILLISECOND));

    frame_launch(refused, UINT32_MAX, FRAME - size);
    ring_write(ring, "", 1);
    while (ring_write(ring, refused, FRAME))
        continue;
    uint64_t end = clock_now() + DEADLINE;
    do {
        assert_true(clock_now() < end);
        ring->position = ring->shared->tail + INT32_MAX;
        channel_flush(&guest->channel, ring);
    } while (!worker_ends_within(10 * MILLISECOND));
}

static bool next_message(struct reader *message)
{
    return inbox_next(&guest->inbox, &guest->channel.replies, &message->next, &message->left) ==
           INBOX_MESSAGE;
}

static void assert_watchdog_struck(void)
{
    int32_t status = 0;
    for (struct reader notice = {0}; status != CUDA_ERROR_LAUNCH_TIMEOUT;) {
        assert_true(next_message(&notice));
        read_header(&notice, &(uint16_t){0}, &(uint32_t){0});
        read_fixed(&notice, &status, sizeof status);
    }
    assert_int_equal(raw_guest_stop(guest), W_EXITCODE(1, 0));
}

static void a_flood_of_refused_launches_does_not_hide_a_kernel(void **state)
{
    (void)state;
    launch_and_flood();
    assert_watchdog_struck();
}

static void waiting_for_the_call_rate_does_not_hide_a_kernel(void **state)
{
    (void)state;
    guest->rules->calls_per_second = 1;
    launch_and_flood();
    assert_watchdog_struck();
}

/* The host function holds them all back until the worker has taken every command. */
static void replies_that_are_never_read_are_bounded(void **state)
{
    (void)state;
    enum {
        FIRST_QUESTION = 1,
        STREAMS = 10, /* as each has only so many in flight */
    };
    open_session(CHANNEL_PRIVATE_ARENA);
    struct memory_allocate_reply memory;
    assert_int_equal(CALL(guest, MEMORY_ALLOCATE, memory_allocate, CONTEXT, MIB), CUDA_SUCCESS);
    assert_true(decode_memory_allocate_reply(&guest->reply, &memory));
    assert_true(POST(guest, HOST_FUNCTION, host_function, STREAM, 1));
    for (int i = 0; i < STREAMS; i++)
        assert_true(POST(guest, STREAM_CREATE, stream_create, CONTEXT, FREE_ID + i, 0, 0));
    for (int i = 0; i < 150; i++)
        assert_true(POST(guest, DOWNLOAD_BULK, download_bulk, FREE_ID + i % STREAMS,
                         rows_packed(memory.address, MIB, 1), ARENA));
    /* Two messages come, in either order: the notice of the task, and the reply. */
    assert_true(POST(guest, PING, ping, 0));
    for (int read = 0; read < 2;)
        if (next_message(&(struct reader){0}))
            read++;
        else
            assert_false(worker_ends_within(MILLISECOND));
    COMPOSE(guest, RESUME, resume, FIRST_QUESTION, {0});
    assert_true(raw_guest_send(guest, &guest->channel.urgent));
    assert_true(worker_ends_within(DEADLINE));
    assert_int_equal(raw_guest_stop(guest), W_EXITCODE(1, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_flood_of_refused_launches_does_not_hide_a_kernel,
                               load_endless_kernel),
        cmocka_unit_test_setup(waiting_for_the_call_rate_does_not_hide_a_kernel,
                               load_endless_kernel),
        cmocka_unit_test(replies_that_are_never_read_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
