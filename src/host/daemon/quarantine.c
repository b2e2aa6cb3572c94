#include "host/daemon/quarantine.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "host/daemon/accounts.h"
#include "host/daemon/children.h"

/* A locked store holds vgpud up for seconds at each try. */
#define RETRY_AFTER (30 * SECOND)

static const char *const fault_descriptions[FAULT_KINDS] = {
    [FAULT_DEVICE] = "a device fault",
    [FAULT_TIMEOUT] = "a kernel that overran its time limit",
    [FAULT_PROTOCOL] = "a breach of the protocol",
    [FAULT_CRASH] = "a worker's crash",
};

static void impose(struct account *account, const char *reason)
{
    snprintf(account->quarantine.reason, sizeof account->quarantine.reason, "%s", reason);
    log_line("vgpud", "tenant %s is quarantined %s", account->key.tenant, reason);
    children_kill_owned(account);
}

void quarantine_note_fault(struct account *account, unsigned fault)
{
    struct quarantine *quarantine = &account->quarantine;
    uint64_t now = clock_now(), limit = account->limits.faults;
    quarantine->fault_times[quarantine->fault_count++ % MOST_FAULTS] = now;
    if (*quarantine->reason || !limit || quarantine->fault_count < limit ||
        now - quarantine->fault_times[(quarantine->fault_count - limit) % MOST_FAULTS] >
            FAULT_WINDOW)
        return;
    char when[32] = "", reason[QUARANTINE_REASON_SIZE];
    strftime(when, sizeof when, "%F %T UTC", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    if (limit == 1)
        snprintf(reason, sizeof reason, "for %s at %s", fault_descriptions[fault], when);
    else
        snprintf(reason, sizeof reason, "for %" PRIu64 " faults within %s, the last being %s at %s",
                 limit, duration_format(FAULT_WINDOW).text, fault_descriptions[fault], when);
    impose(account, reason);
    quarantine->unsaved = true;
}

void quarantine_follow(struct account *account, const char *stored_reason)
{
    if (account->quarantine.unsaved || !strcmp(account->quarantine.reason, stored_reason))
        return;
    if (*stored_reason)
        impose(account, stored_reason);
    else
        quarantine_lift(account);
}

void quarantine_lift(struct account *account)
{
    if (*account->quarantine.reason)
        log_line("vgpud", "tenant %s is released", account->key.tenant);
    account->quarantine = (struct quarantine){0};
}

static bool save(const struct state *state, struct account *account)
{
    struct tenant_change change = {.to.key = account->key, .quarantine = true};
    memcpy(change.to.quarantine, account->quarantine.reason, sizeof change.to.quarantine);
    struct error error;
    account->quarantine.unsaved = !store_change(state, &change, &error);
    if (account->quarantine.unsaved)
        log_line("vgpud", "tenant %s: a restart would end its quarantine, which is not stored: %s",
                 account->key.tenant, error.text);
    return !account->quarantine.unsaved;
}

void quarantines_save(const struct state *state)
{
    static uint64_t next_try;
    FOR_EACH (struct account, account, &accounts)
        if (account->quarantine.unsaved && clock_now() >= next_try && !save(state, account))
            next_try = clock_now() + RETRY_AFTER;
}
