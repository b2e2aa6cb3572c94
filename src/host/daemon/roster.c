#include "host/daemon/roster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/daemon/listener.h"
#include "host/daemon/placement.h"
#include "host/daemon/ready.h"
#include "host/tenants/store.h"

#define RETRY_AFTER (5 * SECOND)

struct posting {
    struct list link;
    struct route route;
    bool own;             /* from vgpud's command line, not from the store */
    bool announced;       /* that it is open */
    struct error problem; /* the last one that was logged */
};

static const struct state *folder;
static const char *announcement;
static struct list postings = {&postings, &postings};
static uint64_t retry_due = NEVER;

static struct posting *posting_at(struct list *link)
{
    return CONTAINER_OF(link, struct posting, link);
}

static struct account *account_for(const struct tenant *tenant, struct error *error)
{
    FOR_EACH (struct account, account, &accounts)
        if (account->id == tenant->id)
            return account;
    struct account *account = account_open(tenant->id, &tenant->key, error);
    if (account && folder)
        state_tenant_folder(folder, tenant->key.tenant, account->folder);
    return account;
}

/* Returns the posting, which is new and closed unless there is one already. */
static struct posting *post(struct account *account, const struct address *address,
                            struct error *error)
{
    for (struct list *link = postings.next; link != &postings; link = link->next) {
        const struct route *route = &posting_at(link)->route;
        if (route->account == account && !strcmp(route->address.text, address->text))
            return posting_at(link);
    }
    struct posting *posting = malloc(sizeof *posting);
    if (!posting) {
        fail(error, "out of memory");
        return NULL;
    }
    *posting = (struct posting){.route = {.address = *address, .account = account}};
    list_append(&postings, &posting->link);
    return posting;
}

static const struct tenant *find_in(const struct tenant_list *list, const struct account *account)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->tenants[i].id == account->id &&
            !memcmp(&list->tenants[i].key, &account->key, sizeof account->key))
            return &list->tenants[i];
    return NULL;
}

static bool is_wanted(const struct posting *posting, const struct tenant_list *list)
{
    const struct tenant *tenant = find_in(list, posting->route.account);
    for (size_t i = 0; tenant && i < tenant->address_count; i++)
        if (!strcmp(tenant->addresses[i].text, posting->route.address.text))
            return true;
    return tenant && posting->own;
}

/* A tenant that is gone loses its running programs too. */
static void drop_all_but(const struct tenant_list *list)
{
    for (struct list *link = postings.next, *next; link != &postings; link = next) {
        next = link->next;
        if (!is_wanted(posting_at(link), list)) {
            route_withdraw(&posting_at(link)->route);
            list_remove(link);
            free(posting_at(link));
        }
    }
    for (struct list *link = accounts.next, *next; link != &accounts; link = next) {
        next = link->next;
        struct account *account = CONTAINER_OF(link, struct account, link);
        if (find_in(list, account))
            continue;
        ready_forget(account);
        account_close(account);
    }
}

static void close_cut_routes(void)
{
    for (struct list *link = postings.next; link != &postings; link = link->next) {
        struct posting *posting = posting_at(link);
        if (route_is_cut(&posting->route)) {
            route_close(&posting->route);
            posting->announced = false;
        }
    }
}

static void open_closed_routes(void)
{
    close_cut_routes();
    for (struct list *link = postings.next; link != &postings; link = link->next) {
        struct posting *posting = posting_at(link);
        struct error error;
        if (posting->route.listener || route_open(&posting->route, &error))
            continue;
        if (strcmp(error.text, posting->problem.text) != 0)
            log_line("vgpud", "tenant %s: %s", posting->route.account->key.tenant, error.text);
        posting->problem = error;
    }
    retry_due = clock_now() + RETRY_AFTER;
    /* Only now, so that whoever waits for the first line finds every address open. */
    for (struct list *link = postings.next; link != &postings; link = link->next) {
        struct posting *posting = posting_at(link);
        if (announcement && posting->route.listener && !posting->announced)
            log_line("vgpud", "listening on %s, serving %s to the tenant %s",
                     posting->route.address.text, announcement, posting->route.account->key.tenant);
        posting->announced = posting->route.listener;
    }
}

static void follow(struct account *account, const struct tenant *tenant)
{
    account_set_limits(account, &tenant->limits);
    quarantine_follow(account, tenant->quarantine);
    bool changed = strcmp(account->gpus.list, tenant->gpus.list) != 0;
    account->gpus = tenant->gpus;
    uint64_t gpus;
    struct error error;
    if (changed && !placement_choose(account, &gpus, &error))
        log_line("vgpud", "tenant %s: %s", account->key.tenant, error.text);
}

static bool post_all(const struct tenant_list *list, struct error *error)
{
    for (const struct tenant *tenant = list->tenants; tenant < list->tenants + list->count;
         tenant++) {
        struct account *account = account_for(tenant, error);
        if (!account)
            return false;
        follow(account, tenant);
        for (size_t i = 0; i < tenant->address_count; i++)
            if (!post(account, &tenant->addresses[i], error))
                return false;
    }
    return true;
}

static struct account *account_named(const char *name)
{
    FOR_EACH (struct account, account, &accounts)
        if (!strcmp(account->key.tenant, name))
            return account;
    return NULL;
}

static bool has_default(const struct tenant_list *list)
{
    const struct account *account = account_named(DEFAULT_TENANT);
    return account && find_in(list, account);
}

static bool is_served(const struct account *account, struct error *error)
{
    FOR_EACH (const struct posting, posting, &postings)
        if (!posting->route.listener && posting->route.account == account)
            return fail(error, "%s", posting->problem.text);
    uint64_t gpus;
    return placement_choose(account, &gpus, error);
}

bool roster_reload(const char *tenant, struct error *error)
{
    struct tenant_list list;
    if (!store_list(folder, &list, error))
        return false;
    bool loaded = has_default(&list) ||
                  fail(error, "its database has been replaced since it started. Restart it.");
    if (loaded) {
        drop_all_but(&list);
        loaded = post_all(&list, error);
        ready_review();
        open_closed_routes();
    }
    free(list.tenants);
    const struct account *account = account_named(tenant);
    return loaded && (!account || is_served(account, error));
}

bool roster_release(const char *tenant, struct error *error)
{
    struct account *account = account_named(tenant);
    if (account)
        quarantine_lift(account);
    return roster_reload("", error);
}

const char *roster_own_address(size_t index)
{
    FOR_EACH (const struct posting, posting, &postings)
        if (posting->own && index-- == 0)
            return posting->route.address.text;
    return NULL;
}

static bool open_own_route(struct account *account, const char *text, struct error *error)
{
    struct address address;
    if (!address_parse_for_host(text, &address, error))
        return false;
    if (address.kind == ADDRESS_TLS && !folder)
        return fail(error, "%s needs a key, which is kept in the state folder. Drop --no-state.",
                    text);
    struct posting *posting = post(account, &address, error);
    if (!posting)
        return false;
    posting->own = true;
    return posting->route.listener || route_open(&posting->route, error);
}

bool roster_open(const struct state *state, const struct options *options, const char *serving,
                 struct error *error)
{
    folder = state;
    announcement = serving;
    struct tenant tenant = {.key.tenant = DEFAULT_TENANT};
    if (state && !tenant_read(state->path, DEFAULT_TENANT, &tenant, error))
        return false;
    struct account *account = account_for(&tenant, error);
    if (!account)
        return false;
    for (size_t i = 0; i < options->address_count; i++)
        if (!open_own_route(account, options->addresses[i], error))
            return false;
    if (state)
        return roster_reload("", error);
    ready_review();
    open_closed_routes();
    return true;
}

uint64_t roster_tick(void)
{
    if (folder)
        quarantines_save(folder);
    if (retry_due <= clock_now())
        open_closed_routes();
    return retry_due;
}

void roster_close(void)
{
    /* Not withdrawn: the tenants keep their addresses, and their programs their pinned memory. */
    for (struct list *link = postings.next; link != &postings; link = link->next)
        route_close(&posting_at(link)->route);
    drop_all_but(&(struct tenant_list){0});
}
