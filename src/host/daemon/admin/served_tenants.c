#include "host/daemon/admin/served_tenants.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/daemon/admission/pending.h"
#include "host/daemon/admission/relays.h"
#include "host/daemon/admission/routes.h"
#include "host/daemon/policy/audit.h"
#include "host/daemon/policy/gpu_identities.h"
#include "host/daemon/policy/placement.h"
#include "host/daemon/policy/quarantine.h"
#include "host/daemon/policy/scheduler.h"
#include "host/daemon/workers/ready.h"
#include "host/daemon/workers/workers.h"
#include "host/tenants/store.h"

#define RETRY_AFTER (5 * SECOND)
/* At the start, so that whoever waits for the first line finds every address open. */
#define ANNOUNCEMENT_WAIT_FOR_NAMES (300 * MILLISECOND)

struct endpoint {
    struct list link;
    struct endpoint *next_of_tenant;
    struct route route;
    bool own;             /* from vgpud's command line, not from the store */
    bool announced;       /* that it is open */
    struct error problem; /* the last one that was logged */
};

struct served_tenant {
    char name[TENANT_NAME_SIZE]; /* first, so that a name can stand for it in the tree */
    struct account *account;
    struct endpoint *endpoints;
};

static const struct state *folder;
static const char *announcement;
static char origin[sizeof((struct tenant_list *)NULL)->origin];
static void *served_tenants; /* a tree, by name */
static struct list endpoints = {&endpoints, &endpoints};
static struct timer retry_timer, announcement_timer;
static uint64_t names_awaited_until;
static void (*after_lookup)(void);

static struct endpoint *endpoint_at(struct list *link)
{
    return CONTAINER_OF(link, struct endpoint, link);
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(one, other);
}

static struct served_tenant *find_served(const char *name)
{
    struct served_tenant **found = tfind(name, &served_tenants, compare_names);
    return found ? *found : NULL;
}

static struct served_tenant *find_or_add(const struct tenant *tenant, struct error *error)
{
    struct served_tenant *served = find_served(tenant->key.tenant);
    if (served)
        return served;
    struct account *account = account_open(tenant->id, &tenant->key, error);
    if (!account)
        return NULL;
    if (folder)
        state_tenant_folder(folder, tenant->key.tenant, account->folder);
    served = malloc(sizeof *served);
    if (served) {
        *served = (struct served_tenant){.account = account};
        memcpy(served->name, tenant->key.tenant, sizeof served->name);
        if (tsearch(served, &served_tenants, compare_names))
            return served;
    }
    free(served);
    account_close(account);
    fail(error, "out of memory");
    return NULL;
}

static void note_problem(struct endpoint *endpoint, const struct error *problem)
{
    if (strcmp(problem->text, endpoint->problem.text) != 0)
        log_line("vgpud", "tenant %s: %s", endpoint->route.account->key.tenant, problem->text);
    endpoint->problem = *problem;
}

static void announce_open_routes(struct timer *timer)
{
    FOR_EACH (const struct endpoint, endpoint, &endpoints) {
        if (route_is_looking_up(&endpoint->route) && clock_now() < names_awaited_until) {
            timer_set(timer, names_awaited_until, announce_open_routes);
            return;
        }
    }
    timer_cancel(timer);
    FOR_EACH (struct endpoint, endpoint, &endpoints) {
        bool is_open = endpoint->route.listener && !route_is_looking_up(&endpoint->route);
        if (announcement && is_open && !endpoint->announced)
            log_line("vgpud", "listening on %s, serving %s to the tenant %s",
                     endpoint->route.address.text, announcement,
                     endpoint->route.account->key.tenant);
        endpoint->announced = is_open;
    }
}

void tenants_after_lookup(void (*call)(void))
{
    after_lookup = call;
}

static void take_lookup(struct route *route, const struct error *failure)
{
    if (failure)
        note_problem(CONTAINER_OF(route, struct endpoint, route), failure);
    if (!failure || timer_is_set(&announcement_timer))
        timer_set(&announcement_timer, SOON, announce_open_routes);
    if (after_lookup)
        after_lookup();
}

/* Returns the endpoint, which is new and closed unless there is one already. */
static struct endpoint *add_endpoint(struct served_tenant *served, const struct address *address,
                                     struct error *error)
{
    struct endpoint **place = &served->endpoints;
    while (*place && strcmp((*place)->route.address.text, address->text) != 0)
        place = &(*place)->next_of_tenant;
    if (*place)
        return *place;
    *place = malloc(sizeof **place);
    if (!*place) {
        fail(error, "out of memory");
        return NULL;
    }
    **place = (struct endpoint){
        .route = {.address = *address, .account = served->account, .looked_up = take_lookup}};
    list_append(&endpoints, &(*place)->link);
    return *place;
}

static bool is_wanted(const struct endpoint *endpoint, const struct tenant *tenant)
{
    for (size_t i = 0; tenant && i < tenant->address_count; i++)
        if (!strcmp(tenant->addresses[i].text, endpoint->route.address.text))
            return true;
    return tenant && endpoint->own;
}

/* A tenant that is gone, which is NULL here, loses its running programs too. */
static void drop_what_is_gone(struct served_tenant *served, const struct tenant *tenant)
{
    for (struct endpoint **place = &served->endpoints, *endpoint; (endpoint = *place);) {
        if (is_wanted(endpoint, tenant)) {
            place = &endpoint->next_of_tenant;
            continue;
        }
        *place = endpoint->next_of_tenant;
        route_withdraw(&endpoint->route);
        list_remove(&endpoint->link);
        free(endpoint);
    }
    if (tenant)
        return;
    tdelete(served, &served_tenants, compare_names);
    workers_forget(served->account);
    relays_forget(served->account);
    quarantine_forget(served->account);
    scheduler_forget(served->account);
    account_close(served->account);
    free(served);
}

static void drop_all_but(const struct tenant_list *list)
{
    for (struct list *link = accounts.next, *next; link != &accounts; link = next) {
        next = link->next;
        const struct account *account = CONTAINER_OF(link, struct account, link);
        const struct tenant *tenant = tenant_find(list, account->key.tenant);
        drop_what_is_gone(find_served(account->key.tenant),
                          tenant && tenant->id == account->id ? tenant : NULL);
    }
}

static void close_cut_routes(void)
{
    for (struct list *link = endpoints.next; link != &endpoints; link = link->next) {
        struct endpoint *endpoint = endpoint_at(link);
        if (route_is_cut(&endpoint->route)) {
            route_close(&endpoint->route);
            endpoint->announced = false;
        }
    }
}

/* Repeats, since nothing says when a socket is deleted or an address falls free. */
static void open_closed_routes(struct timer *timer)
{
    close_cut_routes();
    struct error error;
    FOR_EACH (struct endpoint, endpoint, &endpoints)
        if (!endpoint->route.listener && !route_open(&endpoint->route, &error))
            note_problem(endpoint, &error);
    timer_set(timer, clock_now() + RETRY_AFTER, open_closed_routes);
    if (!names_awaited_until)
        names_awaited_until = clock_now() + ANNOUNCEMENT_WAIT_FOR_NAMES;
    announce_open_routes(&announcement_timer);
}

static void follow(struct account *account, const struct tenant *tenant)
{
    account->key = tenant->key;
    gpu_identities_follow(account, tenant);
    if (tenant->limits.silence != account->limits.silence)
        relays_set_silence_limit(account, tenant->limits.silence);
    account_set_limits(account, &tenant->limits, tenant->chosen);
    scheduler_notice(account);
    audit_notice(account);
    quarantine_follow(account, tenant->quarantine);
    bool changed = strcmp(account->gpus.list, tenant->gpus.list) != 0;
    account->gpus = tenant->gpus;
    uint64_t gpus;
    struct error error;
    if (changed && !placement_choose(account, &gpus, &error))
        log_line("vgpud", "tenant %s: %s", account->key.tenant, error.text);
}

static bool follow_all(const struct tenant_list *list, struct error *error)
{
    for (const struct tenant *tenant = list->tenants; tenant < list->tenants + list->count;
         tenant++) {
        struct served_tenant *served = find_or_add(tenant, error);
        if (!served)
            return false;
        follow(served->account, tenant);
        for (size_t i = 0; i < tenant->address_count; i++)
            if (!add_endpoint(served, &tenant->addresses[i], error))
                return false;
    }
    return true;
}

/* Another database's tenants are not these, whatever their names. */
static bool is_same_store(const struct tenant_list *list, struct error *error)
{
    if (!*origin)
        memcpy(origin, list->origin, sizeof origin);
    return !strcmp(origin, list->origin) ||
           fail(error, "its database has been replaced since it started. Restart it.");
}

bool tenant_is_being_looked_up(const char *tenant)
{
    const struct served_tenant *served = find_served(tenant);
    for (const struct endpoint *each = served ? served->endpoints : NULL; each;
         each = each->next_of_tenant)
        if (route_is_looking_up(&each->route))
            return true;
    return false;
}

bool tenant_is_served(const char *tenant, struct error *error)
{
    const struct served_tenant *served = find_served(tenant);
    if (!served)
        return true;
    for (const struct endpoint *each = served->endpoints; each; each = each->next_of_tenant) {
        if (!each->route.listener)
            return fail(error, "%s", each->problem.text);
        if (route_is_looking_up(&each->route))
            return fail(error,
                        "cannot look up %s yet: the name server has not answered. vgpud keeps "
                        "trying. Check the name, or use an IP address.",
                        each->route.address.host);
    }
    uint64_t gpus;
    return placement_choose(served->account, &gpus, error);
}

bool tenants_reload(struct error *error)
{
    struct tenant_list list;
    if (!store_list(folder, &list, error))
        return false;
    bool loaded = is_same_store(&list, error);
    if (loaded) {
        drop_all_but(&list);
        loaded = follow_all(&list, error);
        ready_review();
        open_closed_routes(&retry_timer);
        pending_retry();
    }
    free(list.tenants);
    return loaded;
}

bool tenant_release(const char *tenant, struct error *error)
{
    const struct served_tenant *served = find_served(tenant);
    if (served)
        quarantine_lift(served->account);
    return tenants_reload(error);
}

const char *tenants_own_address(size_t index)
{
    FOR_EACH (const struct endpoint, endpoint, &endpoints)
        if (endpoint->own && index-- == 0)
            return endpoint->route.address.text;
    return NULL;
}

static bool open_own_route(struct served_tenant *served, const char *text, struct error *error)
{
    struct address address;
    if (!address_parse_for_host(text, &address, error))
        return false;
    if (address.kind == ADDRESS_TLS && !folder)
        return fail(error, "%s needs a key, which is kept in the state folder. Drop --no-state.",
                    text);
    struct endpoint *endpoint = add_endpoint(served, &address, error);
    if (!endpoint)
        return false;
    endpoint->own = true;
    return endpoint->route.listener || route_open(&endpoint->route, error);
}

bool tenants_open(const struct state *state, const struct options *options, const char *serving,
                  struct error *error)
{
    folder = state;
    announcement = serving;
    quarantines_init(state);
    gpu_identities_init(state);
    struct tenant tenant = {.key.tenant = DEFAULT_TENANT};
    if (state && !tenant_read(state->path, DEFAULT_TENANT, &tenant, error))
        return false;
    struct served_tenant *served = find_or_add(&tenant, error);
    if (!served)
        return false;
    for (size_t i = 0; i < options->address_count; i++)
        if (!open_own_route(served, options->addresses[i], error))
            return false;
    if (state)
        return tenants_reload(error);
    ready_review();
    open_closed_routes(&retry_timer);
    return true;
}

void tenants_close(void)
{
    /* Not withdrawn: the tenants keep their addresses, and their programs their pinned memory. */
    for (struct list *link = endpoints.next; link != &endpoints; link = link->next)
        route_close(&endpoint_at(link)->route);
    drop_all_but(&(struct tenant_list){0});
}
