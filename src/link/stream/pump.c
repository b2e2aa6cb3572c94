#include "link/stream/pump.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/quantity.h"
#include "base/switches.h"
#include "link/stream/identity.h"

#define KEEP_ALIVE_AFTER SECOND
#define LONGEST_SLEEP SECOND
#define LIMIT_UNIT (10 * MILLISECOND)
#define THE_SETTING "the limit that \"vgpu tenant set --silence\" changes"
#define BATCH_SIZE (256 * KIB)

/* A record starts with 32 bits: the ring in the lowest 4, the kind in the next 4, then a count. */
enum record_kind {
    RECORD_KEEP_ALIVE,
    RECORD_DATA,
    RECORD_CREDIT,
    RECORD_SILENCE_LIMIT,
    RECORD_GOODBYE,
};

enum goodbye {
    GOODBYE_ENDED,
    GOODBYE_SILENT,
};

enum {
    HEADER_SIZE = 4,
    LANES = 3,
};

/* One ring, as this side sees it. */
struct lane {
    struct ring *ring;
    bool outgoing;
    uint64_t credit; /* the bytes that its sender may still send */
};

struct pump {
    struct channel *channel;
    struct connection *connection;
    struct error *error;
    struct lane lanes[LANES];
    enum pump_side side;
    bool moved; /* whether a ring's bytes have moved in this round */
    bool hung_up, failed;

    struct silence *silence;
    uint64_t told_limit;     /* the last one that the guest was sent */
    uint64_t spoke, checked; /* when */
    uint64_t came_back;      /* when a pause of this end's own, past the limit, ended; or 0 */
    bool peer_is_silent, peer_said_goodbye;

    struct lane *filling; /* by the record that is arriving */
    size_t missing;       /* of that record's data */
    size_t held;          /* the start of a header, at the front of the input */
    size_t queued, sent;  /* of the output */
    uint8_t input[BATCH_SIZE], output[BATCH_SIZE];
};

static void reject(struct pump *pump, const char *what)
{
    pump->failed = true;
    fail(pump->error, "the other end sent %s", what);
}

static struct quantity_text limit_text(const struct pump *pump)
{
    return duration_format(pump->silence->limit);
}

static void fail_for_silence(struct pump *pump, enum pump_side silent)
{
    pump->failed = true;
    fail(pump->error, "the %s was silent for over %s, " THE_SETTING,
         silent == PUMP_ON_HOST ? "host" : "guest", limit_text(pump).text);
}

/* False if it is some other record. */
static bool take_notice(struct pump *pump, unsigned kind, unsigned count)
{
    if (kind == RECORD_SILENCE_LIMIT && pump->side == PUMP_IN_GUEST) {
        pump->silence->limit = count * LIMIT_UNIT;
        return true;
    }
    if (kind != RECORD_GOODBYE)
        return false;
    pump->peer_said_goodbye = pump->hung_up = true;
    if (count == GOODBYE_SILENT)
        fail_for_silence(pump, pump->side);
    return true;
}

static void take_header(struct pump *pump, uint32_t header)
{
    unsigned index = header & 15, kind = header >> 4 & 15, count = header >> 8;
    struct lane *lane = &pump->lanes[index % LANES];
    if (!header || (!index && take_notice(pump, kind, count)))
        return;
    if (index >= LANES || kind != (lane->outgoing ? RECORD_CREDIT : RECORD_DATA)) {
        reject(pump, "a record that is not part of the protocol");
    } else if (kind == RECORD_CREDIT) {
        lane->credit += count;
    } else if (count > lane->credit) {
        reject(pump, "more bytes than it had credit for");
    } else {
        pump->filling = lane;
        pump->missing = count;
    }
}

static size_t take_data(struct pump *pump, const uint8_t *data, size_t size)
{
    struct lane *lane = pump->filling;
    size = min_u64(size, pump->missing);
    if (ring_write(lane->ring, data, size) != size) {
        pump->failed = true;
        fail(pump->error, "the program has overwritten its channel's memory");
    }
    lane->credit -= size;
    pump->missing -= size;
    /* The rest of a record is on its way, and its reader could do little with a part. */
    if (!pump->missing)
        channel_flush(pump->channel, lane->ring);
    pump->moved = true;
    return size;
}

/* Returns whether anything arrived. */
static bool receive(struct pump *pump, uint64_t now)
{
    ssize_t got =
        connection_read(pump->connection, pump->input + pump->held, BATCH_SIZE - pump->held);
    pump->hung_up |= got < 0;
    if (got <= 0)
        return false;
    atomic_store_explicit(&pump->silence->began, now, memory_order_relaxed);
    atomic_store_explicit(&pump->silence->length, 0, memory_order_relaxed);
    size_t size = pump->held + got, at = 0;
    while (!pump->failed && !pump->peer_said_goodbye &&
           size - at >= (pump->missing ? 1 : HEADER_SIZE)) {
        if (pump->missing) {
            at += take_data(pump, pump->input + at, size - at);
        } else {
            uint32_t header;
            memcpy(&header, pump->input + at, sizeof header);
            at += sizeof header;
            take_header(pump, header);
        }
    }
    pump->held = size - at;
    memmove(pump->input, pump->input + at, pump->held);
    return true;
}

static void queue_header(struct pump *pump, enum record_kind kind, unsigned index, uint32_t count)
{
    uint32_t header = index | kind << 4 | count << 8;
    memcpy(pump->output + pump->queued, &header, sizeof header);
    pump->queued += sizeof header;
}

/* In large steps, so that a short exchange costs no record but its own. */
static void queue_credit(struct pump *pump, unsigned index)
{
    struct lane *lane = &pump->lanes[index];
    size_t step = lane->ring->size / 4;
    if (lane->credit + step > lane->ring->size)
        return;
    size_t room = ring_writable(lane->ring);
    if (room < lane->credit + step)
        return;
    queue_header(pump, RECORD_CREDIT, index, room - lane->credit);
    lane->credit = room;
}

static void queue_data(struct pump *pump, unsigned index)
{
    struct lane *lane = &pump->lanes[index];
    /* Half of what is left, if another ring is waiting too. */
    size_t space = BATCH_SIZE - pump->queued - LANES * HEADER_SIZE;
    if (lane->ring == &pump->channel->urgent && ring_readable(&pump->channel->commands))
        space /= 2;
    size_t size = ring_read(lane->ring, pump->output + pump->queued + HEADER_SIZE,
                            min_u64(space, lane->credit));
    if (!size)
        return;
    queue_header(pump, RECORD_DATA, index, size);
    pump->queued += size;
    lane->credit -= size;
    pump->moved = true;
}

static void queue_silence_limit(struct pump *pump)
{
    uint64_t limit = pump->silence->limit;
    if (pump->side == PUMP_ON_HOST && limit != pump->told_limit)
        queue_header(pump, RECORD_SILENCE_LIMIT, 0, (limit + LIMIT_UNIT - 1) / LIMIT_UNIT);
    pump->told_limit = limit;
}

/* A bare socket holds only a few hundred writes, and must have room left for a goodbye. */
static uint64_t keep_alive_due(const struct pump *pump)
{
    uint64_t slowed = pump->connection->tls ? 0 : pump->silence->length / 16;
    return pump->spoke + max_u64(KEEP_ALIVE_AFTER, slowed);
}

static void fill_output(struct pump *pump, uint64_t now)
{
    pump->queued = pump->sent = 0;
    queue_silence_limit(pump);
    for (unsigned i = 0; i < LANES; i++)
        if (!pump->lanes[i].outgoing)
            queue_credit(pump, i);
    /* The urgent ring is the last lane, and goes first. */
    for (unsigned i = LANES; i-- > 0;)
        if (pump->lanes[i].outgoing && BATCH_SIZE - pump->queued > LANES * HEADER_SIZE)
            queue_data(pump, i);
    if (!pump->queued && now >= keep_alive_due(pump))
        queue_header(pump, RECORD_KEEP_ALIVE, 0, 0);
}

static bool output_waits(const struct pump *pump)
{
    return pump->sent < pump->queued;
}

/* Returns whether anything left. */
static bool transmit(struct pump *pump, uint64_t now)
{
    if (!output_waits(pump))
        fill_output(pump, now);
    if (!output_waits(pump))
        return false;
    ssize_t put =
        connection_write(pump->connection, pump->output + pump->sent, pump->queued - pump->sent);
    pump->hung_up |= put < 0;
    if (put <= 0)
        return false;
    pump->sent += put;
    pump->spoke = now;
    return true;
}

/* It is left out if the connection is full. */
static void say_goodbye(struct pump *pump, enum goodbye why)
{
    if (output_waits(pump))
        return;
    pump->queued = pump->sent = 0;
    queue_header(pump, RECORD_GOODBYE, 0, why);
    transmit(pump, pump->checked);
}

static bool can_send(const struct pump *pump, const struct lane *lane)
{
    return lane->outgoing && lane->credit && !output_waits(pump);
}

static uint64_t time_to_sleep(const struct pump *pump, const struct backoff *backoff, uint64_t now)
{
    uint64_t until = now + LONGEST_SLEEP;
    if (output_waits(pump))
        return until - now;
    until = min_u64(until, keep_alive_due(pump));
    /* A consumer rings no doorbell when it makes room, and a sender with no credit is mute. */
    for (unsigned i = 0; i < LANES; i++)
        if (!pump->lanes[i].outgoing && !pump->lanes[i].credit)
            until = min_u64(until, now + backoff_nap(backoff));
    return until > now ? until - now : 0;
}

static void sleep_until_needed(struct pump *pump, const struct backoff *backoff, uint64_t now)
{
    struct pollfd fds[] = {
        {pump->channel->socket, POLLIN | POLLRDHUP, 0},
        {pump->connection->fd, output_waits(pump) ? POLLIN | POLLOUT : POLLIN, 0},
    };
    bool empty = true;
    for (unsigned i = 0; i < LANES; i++)
        if (can_send(pump, &pump->lanes[i]))
            empty &= ring_begin_sleep(pump->lanes[i].ring, DOORBELL_SOCKET);
    struct timespec timeout = to_timespec(empty ? time_to_sleep(pump, backoff, now) : 0);
    ppoll(fds, COUNT_OF(fds), &timeout, NULL);
    for (unsigned i = 0; i < LANES; i++)
        if (can_send(pump, &pump->lanes[i]))
            ring_end_sleep(pump->lanes[i].ring);

    char doorbells[64];
    if (fds[0].revents & POLLIN)
        recv(fds[0].fd, doorbells, sizeof doorbells, MSG_DONTWAIT);
    if (fds[0].revents & ~POLLIN) {
        /* A worker's last replies may say why it ended. */
        while (transmit(pump, now))
            continue;
        say_goodbye(pump, GOODBYE_ENDED);
        pump->hung_up = true;
    }
}

static bool may_spin(const struct pump *pump)
{
    bool may = pump->channel->may_spin;
    for (unsigned i = 0; i < LANES; i++)
        may = may &&
              !(pump->lanes[i].outgoing && channel_shares_core(pump->channel, pump->lanes[i].ring));
    return may;
}

static bool has_ended(const struct pump *pump)
{
    return pump->hung_up || pump->failed;
}

/* A step that is longer than any sleep was this end's own pause, which says nothing of the peer. */
static void count_time(struct pump *pump, uint64_t now)
{
    uint64_t step = now - pump->checked, limit = pump->silence->limit;
    pump->checked = now;
    atomic_store_explicit(&pump->silence->length,
                          pump->silence->length + min_u64(step, LONGEST_SLEEP),
                          memory_order_relaxed);
    if (limit && step >= max_u64(limit, 2 * LONGEST_SLEEP))
        pump->came_back = now;
}

static void follow_silence(struct pump *pump)
{
    uint64_t length = pump->silence->length, limit = pump->silence->limit;
    /* A pause begins up to one keep-alive after the peer was last heard. */
    if (limit && length >= limit + KEEP_ALIVE_AFTER && !has_ended(pump)) {
        say_goodbye(pump, GOODBYE_SILENT);
        fail_for_silence(pump, pump->side == PUMP_ON_HOST ? PUMP_IN_GUEST : PUMP_ON_HOST);
    }
    bool is_silent = length >= NOTABLE_SILENCE && !has_ended(pump);
    if (is_silent || pump->peer_is_silent)
        connection_pace_resending(pump->connection, is_silent);
    if (is_silent != pump->peer_is_silent && pump->side == PUMP_IN_GUEST)
        channel_mark_silence(&pump->channel->region, pump->channel->socket, is_silent);
    pump->peer_is_silent = is_silent;
}

static void run(struct pump *pump)
{
    pump->channel->may_spin = !shortcut_disabled_here(SHORTCUT_SPIN);
    struct backoff backoff = {0};
    while (!has_ended(pump)) {
        uint64_t now = clock_since_boot();
        count_time(pump, now);
        pump->moved = false;
        bool busy = transmit(pump, now);
        busy |= receive(pump, now);
        /* Keep-alives alone start no spinning. */
        if (pump->moved)
            backoff_restart(&backoff);
        follow_silence(pump);
        if (!busy && !has_ended(pump) && !backoff_spin(&backoff, may_spin(pump)))
            sleep_until_needed(pump, &backoff, now);
    }
}

/* A peer that gave up on this end may have had no way to say so. */
static void explain_cut(struct pump *pump)
{
    while (!pump->failed && !pump->peer_said_goodbye && receive(pump, pump->checked))
        continue;
    if (pump->failed || pump->peer_said_goodbye)
        return;
    if (pump->came_back && pump->checked - pump->came_back < NOTABLE_SILENCE) {
        fail_for_silence(pump, pump->side);
    } else if (pump->connection->end == CONNECTION_RESET && pump->side == PUMP_IN_GUEST &&
               pump->silence->limit) {
        /* A paused VM's clock may stand still. */
        pump->failed = true;
        fail(pump->error,
             "the host has reset the connection. Either it has ended the worker or restarted, or "
             "the guest was silent for over %s, " THE_SETTING,
             limit_text(pump).text);
    }
}

bool pump_run(struct channel *channel, struct connection *connection, enum pump_side side,
              struct silence *silence, struct error *error)
{
    struct pump *pump = calloc(1, sizeof *pump);
    if (!pump)
        return fail(error, "out of memory");
    pump->channel = channel;
    pump->connection = connection;
    pump->side = side;
    pump->silence = silence;
    pump->error = error;
    pump->lanes[0] = (struct lane){&channel->commands, side == PUMP_IN_GUEST, 0};
    pump->lanes[1] = (struct lane){&channel->replies, side == PUMP_ON_HOST, 0};
    pump->lanes[2] = (struct lane){&channel->urgent, side == PUMP_IN_GUEST, 0};
    pump->told_limit = USUAL_SILENCE_LIMIT;
    silence->began = pump->spoke = pump->checked = clock_since_boot();
    connection_outlast_silence(connection);
    run(pump);
    if (connection->end != CONNECTION_OPEN)
        explain_cut(pump);
    bool failed = pump->failed;
    free(pump);
    if (failed && side == PUMP_IN_GUEST)
        channel_leave_cause(&channel->region, error->text);
    return !failed;
}
