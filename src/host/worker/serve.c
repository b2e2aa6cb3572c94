#include "host/worker/serve.h"

#include <poll.h>

#include "channel/frame.h"
#include "host/worker/accounting/call_rate.h"
#include "host/worker/accounting/gate.h"
#include "host/worker/core/job.h"
#include "host/worker/core/outbox.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/streams/scheduler.h"
#include "host/worker/cuda/tasks/deferred_free.h"

/* Between two looks at the unfinished jobs. */
enum {
    COMMANDS_PER_ROUND = 64
};

static bool may_read(void)
{
    return scheduler_takes_more() && !outbox_overflowing();
}

/* Calls that have been paid for are still served. */
static void while_slowed(void)
{
    /* An open batch would hold the tenant's turn, and hide its work from the watchdog. */
    gate_end_batch();
    scheduler_review();
    jobs_advance();
    outbox_flush();
}

static bool serve_some(struct inbox *inbox)
{
    int served = 0;
    /* A pipelined copy stalls if its pieces are answered only in batches. */
    uint64_t jobs = jobs_started;
    for (; served < COMMANDS_PER_ROUND && jobs == jobs_started && may_read(); served++) {
        struct reader reader = {0};
        enum inbox_result result =
            inbox_next(inbox, &session.channel.commands, &reader.next, &reader.left);
        if (result == INBOX_BROKEN)
            session_refuse("the guest sent a message over the limit on size, or memory ran out");
        if (result == INBOX_EMPTY)
            break;
        call_rate_obey(while_slowed);
        jobs_collect();
        scheduler_take(reader);
    }
    return served;
}

static bool sleep_with_backlog(struct channel *channel, const struct backoff *backoff, bool briefly)
{
    int doorbell = gate_doorbell(briefly ? MILLISECOND : scheduler_longest_nap());
    bool alive = true;
    if (may_read())
        alive = channel_sleep(channel, &channel->commands, backoff, doorbell);
    else
        poll(&(struct pollfd){doorbell, POLLIN, 0}, 1, -1);
    if (poll(&(struct pollfd){doorbell, POLLIN, 0}, 1, 0) > 0) {
        gate_answer_doorbell();
        scheduler_hasten_review();
    }
    return alive;
}

static bool sleep_for_guest(struct channel *channel, const struct backoff *backoff)
{
    bool briefly = !jobs_hand_off() || !outbox_empty();
    int retry = deferred_free_try();
    if (scheduler_needs_review())
        return sleep_with_backlog(channel, backoff, briefly);
    if (briefly)
        return channel_nap(channel, backoff);
    return channel_sleep(channel, &channel->commands, backoff,
                         jobs_are_running() ? jobs_doorbell() : retry);
}

/* Not on a core that the guest is waiting to have back. */
static bool spin_for_device(const struct channel *channel, struct backoff *backoff)
{
    bool in_the_way = channel_shares_core(channel, &channel->commands) &&
                      !ring_consumer_sleeps(&channel->replies);
    return backoff_spin(backoff, channel->may_spin && !in_the_way);
}

void serve_forever(void)
{
    struct channel *channel = &session.channel;
    struct inbox inbox = {0};
    struct backoff for_guest = {0}, for_device = {0};
    for (;;) {
        uint32_t read = channel->commands.position;
        bool progress = scheduler_review();
        progress |= serve_some(&inbox);
        progress |= jobs_advance();
        progress |= outbox_flush();
        if (progress || read != channel->commands.position) {
            gate_end_stale_batch();
            backoff_restart(&for_guest);
            backoff_restart(&for_device);
            continue;
        }
        bool polling = jobs_are_polled();
        struct backoff *backoff = polling ? &for_device : &for_guest;
        if (polling ? spin_for_device(channel, backoff)
                    : channel_spin(channel, &channel->commands, backoff))
            continue;
        gate_end_batch();
        if (!sleep_for_guest(channel, backoff))
            session_end(NULL);
    }
}
