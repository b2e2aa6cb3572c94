/*
 * Replies and notices, from "hello" on, into the guest's driver library while it plays a scene of
 * scenes.c. Whatever they say, the scene must come to its end.
 *
 * The host has no thread: each blocking command brings the script's messages up to its next reply.
 * That gets the command's tag, unless its own is negative.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "channel/frame.h"
#include "child.h"
#include "guest/core/session.h"
#include "scenes.h"
#include "script.h"

static struct channel host;
static struct setting setting;
static struct input script;
static struct inbox inbox;

void __real_channel_flush(struct channel *channel, struct ring *ring);
void __wrap_channel_flush(struct channel *channel, struct ring *ring);
bool __wrap_grant_request(const char *server, struct channel *channel, struct bus_address *bus,
                          struct error *error);

bool __wrap_grant_request(const char *server, struct channel *channel, struct bus_address *bus,
                          struct error *error)
{
    (void)server;
    struct region region;
    int ends[2];
    *bus = (struct bus_address){0};
    buffer_free(&inbox.bytes);
    inbox.consumed = 0;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(region_create(&region, 128 * MIB, error));
    REQUIRE(channel_open(&host, ends[0], region, setting.flags, error));
    return channel_open(channel, ends[1], region, setting.flags, error);
}

/* A worker goes on only once the task has run. One that was never queued gets no answer. */
static bool task_is_answered(void)
{
    uint64_t deadline = clock_now() + 50 * MILLISECOND;
    while (!ring_readable(&host.urgent) && clock_now() < deadline)
        usleep(50);
    uint8_t answer[4096];
    return ring_read(&host.urgent, answer, sizeof answer);
}

static void answer(uint32_t call)
{
    while (script.size) {
        struct input message = take_message(&script);
        uint16_t number = take_number(&message, sizeof number);
        int32_t tag = (int32_t)take_number(&message, sizeof tag);
        struct writer head;
        write_header(&head, number, number == WIRE_REPLY && tag >= 0 ? call : (uint32_t)tag);
        frame_send(&host, &host.replies, head.head, head.size, message.data, message.size);
        if (number == WIRE_REPLY)
            return;
        if (number == MESSAGE_RUN_TASK && !task_is_answered())
            break;
    }
    shutdown(host.socket, SHUT_RDWR);
}

void __wrap_channel_flush(struct channel *channel, struct ring *ring)
{
    __real_channel_flush(channel, ring);
    while (ring == &session.channel.commands) {
        struct reader reader = {0};
        enum inbox_result result = inbox_next(&inbox, &host.commands, &reader.next, &reader.left);
        if (result == INBOX_EMPTY)
            return;
        /* Nothing that the host says makes the guest send nonsense. */
        uint16_t number;
        uint32_t tag;
        read_header(&reader, &number, &tag);
        REQUIRE(result == INBOX_MESSAGE && !reader.failed && number != WIRE_REPLY);
        if (tag)
            answer(tag);
    }
}

static void play(struct input input)
{
    script = input;
    setting = take_setting(&script);
    const struct scene *scene = scene_find(setting.scene);
    scene_play(scene ? scene : scenes);
}

void fuzz_one(struct input input)
{
    run_in_child(play, input);
}

void fuzz_start(void)
{
    add_recordings("reply");
}
