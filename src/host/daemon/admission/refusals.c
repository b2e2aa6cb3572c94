#include "host/daemon/admission/refusals.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "host/relay/launch.h"
#include "link/pci/pace.h"

/* A source that fails more often than the first allows is held to the second, for a while. */
#define FAILURE_THROTTLE ((struct throttle){.interval = SECOND, .burst = 64})
#define START_THROTTLE ((struct throttle){.interval = 100 * MILLISECOND, .burst = 10})
#define HOLD_TIME (5 * SECOND)
#define MOST_SOURCES 256

struct source {
    const void *listener; /* only compared, since it may have been closed */
    struct peer peer;
    struct throttle failures, starts;
    uint64_t held_until;
};

static struct source sources[MOST_SOURCES];
static struct throttle log_throttle;

static void log_refusal(struct watch *watch)
{
    static unsigned long left_out;
    struct relay_refusal refusal;
    if (read(watch->fd, &refusal, sizeof refusal) != sizeof refusal)
        return;
    if (!throttle_allows(&log_throttle, clock_now())) {
        left_out++;
        return;
    }
    if (left_out)
        log_line("vgpud", "%lu more callers were refused, too fast to log", left_out);
    left_out = 0;
    log_line("vgpud", "refused %.*s", (int)sizeof refusal.text, refusal.text);
}

int refusals_init(struct error *error)
{
    static struct watch reader;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0) {
        fail(error, "cannot create a pipe: %s", strerror(errno));
        return -1;
    }
    log_throttle = LOG_THROTTLE;
    reader = (struct watch){ends[0], log_refusal};
    return loop_add(&reader, error) ? ends[1] : -1;
}

static struct source *find_source(const struct listener *listener, const struct peer *peer)
{
    for (size_t i = 0; i < MOST_SOURCES; i++)
        if (sources[i].listener == listener && !strcmp(sources[i].peer.name, peer->name))
            return &sources[i];
    return NULL;
}

static struct source *least_suspect(void)
{
    struct source *chosen = sources;
    for (size_t i = 1; i < MOST_SOURCES; i++)
        if (sources[i].failures.paid_until < chosen->failures.paid_until)
            chosen = &sources[i];
    return chosen;
}

void refusals_count(const struct listener *listener, const struct peer *peer)
{
    struct source *source = find_source(listener, peer);
    if (!source) {
        source = least_suspect();
        *source = (struct source){listener, *peer, FAILURE_THROTTLE, START_THROTTLE, 0};
    }
    uint64_t now = clock_now();
    if (!throttle_allows(&source->failures, now))
        source->held_until = now + HOLD_TIME;
}

bool refusals_allow_relay(const struct listener *listener, const struct peer *peer)
{
    struct source *source = find_source(listener, peer);
    uint64_t now = clock_now();
    return !source || now >= source->held_until || throttle_allows(&source->starts, now);
}
