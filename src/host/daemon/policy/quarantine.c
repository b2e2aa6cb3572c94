#include "host/daemon/policy/quarantine.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "host/daemon/core/children.h"

/* A locked store holds vgpud up for seconds at each try. */
#define RETRY_AFTER (30 * SECOND)
/* For workers to tell their programs why they end. */
#define NOTICE_PERIOD SECOND
/* One that lifts by itself lasts for so many of the tenant's longest kernels, within these. */
#define KERNELS_SAT_OUT 10
#define SHORTEST_QUARANTINE (5 * SECOND)
#define LONGEST_QUARANTINE (600 * SECOND)

static const struct state *folder;
static struct timer save_timer;

static const char *const fault_descriptions[FAULT_KINDS] = {
    [FAULT_DEVICE] = "a device fault",
    [FAULT_TIMEOUT] = "a kernel that overran its time limit",
    [FAULT_PROTOCOL] = "a breach of the protocol",
    [FAULT_CRASH] = "a worker's crash",
};

struct date {
    char text[32];
};

void quarantines_init(const struct state *state)
{
    folder = state;
}

static struct date date_of(time_t when)
{
    struct date date = {""};
    strftime(date.text, sizeof date.text, "%F %T UTC", gmtime_r(&when, &(struct tm){0}));
    return date;
}

bool quarantine_explain(const struct account *account, struct error *error)
{
    const char *name = account->key.tenant;
    return fail(error,
                "the tenant %s is quarantined %s. %s the host, run \"vgpu tenant release %s\".",
                name, account->quarantine.reason,
                timer_is_set(&account->quarantine.lift) ? "Try again then, or on" : "On", name);
}

static void announce(struct account *account, const char *reason)
{
    snprintf(account->quarantine.reason, sizeof account->quarantine.reason, "%s", reason);
    log_line("vgpud", "tenant %s is quarantined %s", account->key.tenant, reason);
}

static void kill_dismissed(struct timer *timer)
{
    children_kill_owned(CONTAINER_OF(timer, struct quarantine, kill));
}

static void lift_when_due(struct timer *timer)
{
    quarantine_lift(CONTAINER_OF(timer, struct account, quarantine.lift));
}

static bool save(struct account *account)
{
    struct tenant_change change = {.to.key = account->key, .quarantine = true};
    memcpy(change.to.quarantine, account->quarantine.reason, sizeof change.to.quarantine);
    struct error error;
    account->quarantine.unsaved = !store_change(folder, &change, &error);
    if (account->quarantine.unsaved)
        log_line("vgpud", "tenant %s: a restart would end its quarantine, which is not stored: %s",
                 account->key.tenant, error.text);
    return !account->quarantine.unsaved;
}

static void save_all(struct timer *timer)
{
    FOR_EACH (struct account, account, &accounts) {
        if (account->quarantine.unsaved && !save(account)) {
            timer_set(timer, clock_now() + RETRY_AFTER, save_all);
            return;
        }
    }
}

static void impose(struct account *account, const char *reason)
{
    struct quarantine *quarantine = &account->quarantine;
    timer_cancel(&quarantine->lift);
    announce(account, reason);
    struct error line;
    quarantine_explain(account, &line);
    snprintf(account->rules->dismissal, sizeof account->rules->dismissal, "%s", line.text);
    FOR_EACH (const struct worker, worker, &account->workers)
        shutdown(worker->bell.fd, SHUT_WR);
    children_hand_over(account, quarantine);
    if (!timer_is_set(&quarantine->kill))
        timer_set(&quarantine->kill, clock_now() + NOTICE_PERIOD, kill_dismissed);
}

/* Adds one, and says whether that makes so many within FAULT_WINDOW. */
static bool reaches(struct history *history, uint64_t limit)
{
    uint64_t now = clock_now();
    history->times[history->count++ % MOST_FAULTS] = now;
    return limit && history->count >= limit &&
           now - history->times[(history->count - limit) % MOST_FAULTS] <= FAULT_WINDOW;
}

static void impose_for_faults(struct account *account, unsigned fault)
{
    uint64_t limit = account->limits.faults;
    struct date when = date_of(time(NULL));
    char reason[QUARANTINE_REASON_SIZE];
    if (limit == 1)
        snprintf(reason, sizeof reason, "for %s at %s", fault_descriptions[fault], when.text);
    else
        snprintf(reason, sizeof reason, "for %" PRIu64 " faults within %s, the last being %s at %s",
                 limit, duration_format(FAULT_WINDOW).text, fault_descriptions[fault], when.text);
    impose(account, reason);
    account->quarantine.unsaved = true;
    if (folder && !timer_is_set(&save_timer))
        timer_set(&save_timer, SOON, save_all);
}

/* Its running programs go on. Any that does harm is ended for that. */
static void impose_for_harm(struct account *account, const char *harm)
{
    struct quarantine *quarantine = &account->quarantine;
    uint64_t length = KERNELS_SAT_OUT * account->limits.kernel_time;
    length = length ? min_u64(max_u64(length, SHORTEST_QUARANTINE), LONGEST_QUARANTINE)
                    : LONGEST_QUARANTINE;
    timer_set(&quarantine->lift, clock_now() + length, lift_when_due);
    quarantine->lifts_on = time(NULL) + (time_t)(length / SECOND) + 2;
    quarantine->harms.count = 0;
    char reason[QUARANTINE_REASON_SIZE];
    snprintf(reason, sizeof reason,
             "until %s, for harming other tenants %" PRIu64
             " times within %s, the last time with %s",
             date_of(quarantine->lifts_on).text, account->limits.faults,
             duration_format(FAULT_WINDOW).text, harm);
    announce(account, reason);
}

static bool lasts_until_release(const struct quarantine *quarantine)
{
    return *quarantine->reason && !timer_is_set(&quarantine->lift);
}

void quarantine_note_fault(struct account *account, unsigned fault, const char *harm)
{
    struct quarantine *quarantine = &account->quarantine;
    bool too_many_faults = reaches(&quarantine->faults, account->limits.faults);
    bool too_much_harm = harm && reaches(&quarantine->harms, account->limits.faults);
    if (lasts_until_release(quarantine))
        return;
    if (account->counts_every_fault && too_many_faults)
        impose_for_faults(account, fault);
    else if (!account->counts_every_fault && too_much_harm)
        impose_for_harm(account, harm);
}

void quarantine_follow(struct account *account, const char *stored_reason)
{
    const struct quarantine *quarantine = &account->quarantine;
    if (quarantine->unsaved)
        return;
    if (*stored_reason && strcmp(quarantine->reason, stored_reason) != 0)
        impose(account, stored_reason);
    else if (!*stored_reason && lasts_until_release(quarantine))
        quarantine_lift(account);
}

void quarantine_lift(struct account *account)
{
    if (*account->quarantine.reason)
        log_line("vgpud", "tenant %s is released", account->key.tenant);
    quarantine_forget(account);
    *account->rules->dismissal = '\0';
    account->quarantine = (struct quarantine){0};
}

void quarantine_forget(struct account *account)
{
    kill_dismissed(&account->quarantine.kill);
    timer_cancel(&account->quarantine.kill);
    timer_cancel(&account->quarantine.lift);
}
