/*
 * What comes before the first command, at both ends: the grant of a channel, a stream's greeting,
 * and its records. The first byte picks the parser. The worker and replies targets cover "hello".
 */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel/frame.h"
#include "channel/grant.h"
#include "fuzz.h"
#include "link/stream/greeting.h"
#include "link/stream/pump.h"

enum parser {
    GRANT,
    GRANT_WITHOUT_MEMORY,
    GREETING_AT_AGENT,
    GREETING_AT_HOST,
    RECORDS_AT_AGENT,
    RECORDS_AT_HOST,
    PARSERS
};

static struct region memory;

/* Our end and the peer's. */
struct pair {
    int near, far;
};

static struct pair new_pair(void)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    return (struct pair){ends[0], ends[1]};
}

/* The peer says this, and then no more. */
static struct pair hear(struct input input, int fd)
{
    struct pair pair = new_pair();
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } control = {.bytes = {0}};
    control.header.cmsg_len = CMSG_LEN(sizeof fd);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)input.data, input.size},
                             .msg_iovlen = 1,
                             .msg_control = fd < 0 ? NULL : &control,
                             .msg_controllen = fd < 0 ? 0 : sizeof control};
    REQUIRE(sendmsg(pair.far, &message, MSG_DONTWAIT) == (ssize_t)input.size);
    shutdown(pair.far, SHUT_WR);
    return pair;
}

static uint64_t far_off(void)
{
    return clock_now() + 1000 * SECOND;
}

#define ENDLESS (&(struct patience){.length = UINT64_MAX})

static const struct introduction introduction = {STREAM_FOR_PROGRAM, {1, 2, 3, SECOND}};

static void try_grant(struct input input, int fd)
{
    struct pair pair = hear(input, fd);
    bool is_vgpu = grant_is_requested(pair.near);
    struct channel channel;
    struct bus_address bus;
    struct error error = {""};
    if (grant_ask(pair.near, far_off(), &channel, &bus, &error)) {
        REQUIRE(is_vgpu && fd >= 0);
        /* A touch outside the file would kill the program. */
        REQUIRE(range_within(channel.region.offset, channel.region.size, 0, memory.size));
        REQUIRE(channel_bulk_size(&channel) <= channel_arena_size(&channel));
        channel_close(&channel);
    } else {
        require_reason(&error);
    }
    close(pair.far);
}

static void try_greeting(struct input input, bool at_host)
{
    struct pair pair = hear(input, -1);
    struct connection near = {.fd = pair.near}, far = {.fd = pair.far};
    struct error error = {""}, told = {""};
    struct introduction heard = {0};
    bool agreed = at_host ? greeting_hear(&near, &heard, ENDLESS, &error)
                          : greeting_offer(&near, &introduction, ENDLESS, &error);
    REQUIRE(!agreed || heard.purpose <= STREAM_FOR_ANNOUNCEMENT);
    if (!agreed)
        require_reason(&error);
    connection_close(&near);
    connection_close(&far);
    if (!at_host)
        return;

    /* The agent learns the host's verdict, in the host's words. */
    pair = new_pair();
    near.fd = pair.near;
    far.fd = pair.far;
    REQUIRE(greeting_answer(&near, agreed ? NULL : error.text, ENDLESS));
    REQUIRE(greeting_offer(&far, &introduction, ENDLESS, &told) == agreed &&
            !strcmp(told.text, error.text));
    connection_close(&near);
    connection_close(&far);
}

/* A second reading of pump.h: the bytes for each ring, and whether the stream ends well. */
static bool read_records(struct input input, enum pump_side side, const struct channel *channel,
                         struct buffer rings[3])
{
    const uint32_t sizes[] = {channel->commands.size, channel->replies.size, channel->urgent.size};
    while (input.size >= sizeof(uint32_t)) {
        uint32_t header = take_number(&input, sizeof header);
        unsigned ring = header & 15, kind = header >> 4 & 15, count = header >> 8;
        bool incoming = (ring == 1) == (side == PUMP_IN_GUEST);
        if (ring == 0 && kind == 4)
            return count != 1;
        if (ring == 0 && kind == 3 && side == PUMP_IN_GUEST)
            continue;
        if (header && (ring > 2 || kind != (incoming ? 1 : 2)))
            return false;
        if (kind == 1 && count > sizes[ring] - rings[ring].size)
            return false;
        if (kind == 1) {
            struct input data = take_bytes(&input, count);
            /* A record that is cut short is never published. */
            put_bytes(&rings[ring], data.data, data.size == count ? count : 0);
        }
    }
    return true;
}

/* The ring holds just these bytes, and an inbox cuts them where their lengths say. */
static void check_ring(struct ring ring, const struct buffer *expected)
{
    ring.position = 0;
    REQUIRE(ring_readable(&ring) == expected->size);
    struct input rest = {expected->data, expected->size};
    struct inbox inbox = {0};
    struct input message;
    while (inbox_next(&inbox, &ring, &message.data, &message.size) == INBOX_MESSAGE) {
        REQUIRE(take_number(&rest, sizeof(uint32_t)) == message.size && message.size <= rest.size);
        REQUIRE(memcmp(take_bytes(&rest, message.size).data, message.data, message.size) == 0);
    }
    REQUIRE(rest.size < sizeof(uint32_t) || take_number(&rest, sizeof(uint32_t)) > rest.size);
    buffer_free(&inbox.bytes);
}

static void try_records(struct input input, enum pump_side side)
{
    struct pair stream = hear(input, -1), lifeline = new_pair();
    struct channel channel;
    struct error error = {""};
    struct region region = {dup(memory.fd), 0, memory.size};
    REQUIRE(channel_open(&channel, lifeline.near, region, CHANNEL_PRIVATE_ARENA, &error));
    memset(channel.mapping, 0, CHANNEL_PAGE);
    struct ring rings[] = {channel.commands, channel.replies, channel.urgent};
    /* Something to send, so that credit is spent. */
    struct ring outgoing = rings[side == PUMP_ON_HOST];
    ring_write(&outgoing, input.data, input.size);
    ring_publish(&outgoing);

    struct connection connection = {.fd = stream.near};
    struct buffer expected[3] = {{0}};
    bool lawful = read_records(input, side, &channel, expected);
    REQUIRE(pump_run(&channel, &connection, side, &(struct silence){0}, &error) == lawful);
    if (!lawful)
        require_reason(&error);
    for (size_t i = 0; i < COUNT_OF(rings); i++) {
        if ((i == 1) == (side == PUMP_IN_GUEST))
            check_ring(rings[i], &expected[i]);
        buffer_free(&expected[i]);
    }
    connection_close(&connection);
    channel_close(&channel);
    close(stream.far);
    close(lifeline.far);
}

void fuzz_one(struct input input)
{
    unsigned descriptors = count_descriptors();
    enum parser parser = take_number(&input, 1) % PARSERS;
    if (parser <= GRANT_WITHOUT_MEMORY)
        try_grant(input, parser == GRANT ? memory.fd : -1);
    else if (parser <= GREETING_AT_HOST)
        try_greeting(input, parser == GREETING_AT_HOST);
    else
        try_records(input, parser == RECORDS_AT_HOST ? PUMP_ON_HOST : PUMP_IN_GUEST);
    REQUIRE(count_descriptors() == descriptors);
}

/* Takes what the real sender has just written. */
static void add_what_was_sent(enum parser parser, int socket)
{
    uint8_t seed[1024] = {parser};
    ssize_t size = recv(socket, seed + 1, sizeof seed - 1, MSG_DONTWAIT);
    REQUIRE(size > 0);
    add_seed(seed, size + 1);
}

static void add_records(enum parser parser, unsigned incoming, unsigned outgoing)
{
    struct buffer seed = {0};
    put_number(&seed, parser, 1);
    put_number(&seed, outgoing | 2 << 4 | 9 << 8, 4);
    put_number(&seed, incoming | 1 << 4 | 6 << 8, 4);
    put_bytes(&seed, "\5\0\0\0he", 6);
    put_number(&seed, 0, 4);
    put_number(&seed, incoming | 1 << 4 | 3 << 8, 4);
    put_bytes(&seed, "llo", 3);
    put_number(&seed, parser == RECORDS_AT_AGENT ? 3 << 4 | 60000 << 8 : 0, 4);
    put_number(&seed, 4 << 4, 4);
    add_built_seed(&seed);
}

void fuzz_start(void)
{
    struct error error;
    REQUIRE(region_create(&memory, 2 * CHANNEL_SMALLEST_REGION, &error));
    struct pair pair = new_pair();
    struct connection far = {.fd = pair.far};
    REQUIRE(grant_send(pair.far, &memory, CHANNEL_POLLED, &(struct bus_address){1, 0, 0, 5}));
    add_what_was_sent(GRANT, pair.near);
    grant_refuse(pair.far, "no room");
    add_what_was_sent(GRANT_WITHOUT_MEMORY, pair.near);
    REQUIRE(greeting_answer(&far, NULL, ENDLESS));
    add_what_was_sent(GREETING_AT_AGENT, pair.near);
    REQUIRE(greeting_answer(&far, "no room", ENDLESS));
    add_what_was_sent(GREETING_AT_AGENT, pair.near);
    REQUIRE(!greeting_offer(&far, &introduction, &(struct patience){0}, &error));
    add_what_was_sent(GREETING_AT_HOST, pair.near);
    close(pair.near);
    close(pair.far);
    add_records(RECORDS_AT_AGENT, 1, 0);
    add_records(RECORDS_AT_HOST, 0, 1);
}
