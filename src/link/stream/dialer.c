#include "link/stream/dialer.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "channel/absence.h"
#include "link/stream/sockets.h"
#include "link/stream/tls.h"

/* A program learns this soon that its host is not there. */
#define CONNECT_TIME (1400 * MILLISECOND)
/* A host that has taken the connection is up, and hangs up sooner than this if it is too busy. */
#define ANSWER_TIME (4 * SECOND)
#define MOST_SLOW_TRIES 20
/* After this, the addresses that were found last time will do. */
#define QUICK_LOOKUP (100 * MILLISECOND)
#define LONGEST_LOOKUP (60 * SECOND)
#define REDIAL_AFTER (100 * MILLISECOND)

struct known_host {
    struct ip_addresses ips;
    uint64_t checksum; /* two processes may write at once */
};

static struct {
    _Atomic uint64_t answers; /* the greetings that have ended with a welcome */
    struct known_host host;
} * shared;

static const struct address *server;
static struct identity identity;
static uint64_t started;
static int lookup = -1;
static uint64_t seen_answers;

bool dialer_init(const struct address *address, struct error *error)
{
    server = address;
    identity = identity_read();
    started = clock_since_boot();
    if (server->kind == ADDRESS_TLS)
        tls_preload();
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return shared != MAP_FAILED || fail(error, "cannot map memory: %s", strerror(errno));
}

static bool end_lookup(struct ip_addresses *ips, struct error *error)
{
    bool found = lookup_result(lookup, server, ips, error);
    if (found)
        shared->host = (struct known_host){*ips, hash_bytes(ips, sizeof *ips)};
    close(lookup);
    lookup = -1;
    return found;
}

static bool find_host(struct patience *patience, struct ip_addresses *ips, struct error *error)
{
    if (server->kind != ADDRESS_TLS || lookup_numeric(server, ips))
        return true;
    struct known_host last = shared->host;
    bool is_known = last.checksum == hash_bytes(&last.ips, sizeof last.ips);
    *ips = last.ips;
    lookup = lookup_start(server, error);
    if (lookup < 0)
        return is_known;
    if (patience_wait_up_to(patience, is_known ? QUICK_LOOKUP : UINT64_MAX, lookup, POLLIN))
        return end_lookup(ips, error) || is_known;
    return is_known || lookup_result(lookup, server, ips, error);
}

void dialer_finish_lookup(void)
{
    struct ip_addresses ips;
    struct error ignored;
    if (lookup < 0)
        return;
    patience_wait(&(struct patience){.length = LONGEST_LOOKUP}, lookup, POLLIN);
    end_lookup(&ips, &ignored);
}

static bool greet(const struct key *key, enum purpose_of_stream purpose, struct patience *patience,
                  struct connection *connection, struct error *error)
{
    if (connection->fd < 0 ||
        (server->kind == ADDRESS_TLS && !tls_connect(connection, key, patience, error)))
        return false;
    struct introduction introduction = {purpose, identity};
    introduction.identity.agent_age = clock_since_boot() - started;
    if (!greeting_offer(connection, &introduction, patience, error))
        return false;
    shared->answers++;
    return true;
}

static bool host_answers_others(void)
{
    uint64_t before = seen_answers;
    seen_answers = shared->answers;
    return seen_answers != before;
}

static struct patience patience_of(uint64_t length)
{
    return (struct patience){.length = length, .peer_is_at_work = host_answers_others};
}

/*
 * The host hangs up on a caller that is slow, as it is if either machine is paused or crowded just
 * then. A hang-up that comes at once is worth one more try, and more while others get through.
 */
static bool dial(const struct key *key, const struct ip_addresses *ips, struct patience *to_connect,
                 struct connection *connection, struct error *error)
{
    for (unsigned tries = 1;; tries++) {
        uint64_t answers = shared->answers;
        struct patience to_answer = patience_of(ANSWER_TIME);
        *connection = (struct connection){.fd = stream_connect(server, ips, to_connect, error)};
        if (greet(key, STREAM_FOR_PROGRAM, &to_answer, connection, error))
            return true;
        if (connection->end == CONNECTION_OPEN)
            return false;
        connection_close(connection);
        *to_connect = patience_of(CONNECT_TIME);
        if (tries == 1 || (to_answer.used > ANSWER_TIME / 2 && tries < MOST_SLOW_TRIES))
            continue;
        do
            patience_wait_up_to(to_connect, REDIAL_AFTER, -1, 0);
        while (answers == shared->answers && patience_left(to_connect));
        if (answers == shared->answers)
            return false;
    }
}

bool dial_for_program(const struct key *key, struct connection *connection, struct error *error)
{
    seen_answers = shared->answers;
    struct patience patience = patience_of(CONNECT_TIME);
    struct ip_addresses ips;
    return (find_host(&patience, &ips, error) && dial(key, &ips, &patience, connection, error)) ||
           fail_context(error, "cannot reach %s", server->text);
}

bool dial_to_announce(const struct key *key)
{
    if (shared->answers)
        return true;
    struct error error;
    struct ip_addresses ips;
    struct patience patience = {.length = ANSWER_TIME};
    struct connection connection = {.fd = -1};
    if (find_host(&(struct patience){.length = LONGEST_LOOKUP}, &ips, &error))
        connection.fd = stream_connect(server, &ips, &patience, &error);
    bool answered = greet(key, STREAM_FOR_ANNOUNCEMENT, &patience, &connection, &error) ||
                    (connection.fd >= 0 && !host_is_absent(&error));
    connection_close(&connection);
    dialer_finish_lookup();
    return answered;
}
