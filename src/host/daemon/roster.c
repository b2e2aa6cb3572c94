#include "host/daemon/roster.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/daemon/identities.h"
#include "host/daemon/listener.h"
#include "host/daemon/placement.h"
#include "host/daemon/ready.h"
#include "host/tenants/store.h"

#define RETRY_AFTER (5 * SECOND)
/* At the start, so that whoever waits for the first line finds every address open. */
#define LINES_WAIT_FOR_NAMES (300 * MILLISECOND)

struct posting {
    struct list link;
    struct posting *next_of_member;
    struct route route;
    bool own;             /* from vgpud's command line, not from the store */
    bool announced;       /* that it is open */
    struct error problem; /* the last one that was logged */
};

struct member {
    char name[TENANT_NAME_SIZE]; /* first, so that a name can stand for it in the tree */
    struct account *account;
    struct posting *postings;
};

static const struct state *folder;
static const char *announcement;
static char origin[sizeof((struct tenant_list *)NULL)->origin];
static void *members; /* a tree, by name */
static struct list postings = {&postings, &postings};
static uint64_t retry_due = NEVER, lines_due = NEVER, names_awaited_until;

static struct posting *posting_at(struct list *link)
{
    return CONTAINER_OF(link, struct posting, link);
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(one, other);
}

static struct member *member_named(const char *name)
{
    struct member **found = tfind(name, &members, compare_names);
    return found ? *found : NULL;
}

static struct member *member_for(const struct tenant *tenant, struct error *error)
{
    struct member *member = member_named(tenant->key.tenant);
    if (member)
        return member;
    struct account *account = account_open(tenant->id, &tenant->key, error);
    if (!account)
        return NULL;
    if (folder)
        state_tenant_folder(folder, tenant->key.tenant, account->folder);
    member = malloc(sizeof *member);
    if (member) {
        *member = (struct member){.account = account};
        memcpy(member->name, tenant->key.tenant, sizeof member->name);
        if (tsearch(member, &members, compare_names))
            return member;
    }
    free(member);
    account_close(account);
    fail(error, "out of memory");
    return NULL;
}

static void note_problem(struct posting *posting, const struct error *problem)
{
    if (strcmp(problem->text, posting->problem.text) != 0)
        log_line("vgpud", "tenant %s: %s", posting->route.account->key.tenant, problem->text);
    posting->problem = *problem;
}

static void take_lookup(struct route *route, const struct error *failure)
{
    if (failure)
        note_problem(CONTAINER_OF(route, struct posting, route), failure);
    if (!failure || lines_due != NEVER)
        lines_due = 0;
}

/* Returns the posting, which is new and closed unless there is one already. */
static struct posting *post(struct member *member, const struct address *address,
                            struct error *error)
{
    struct posting **place = &member->postings;
    while (*place && strcmp((*place)->route.address.text, address->text) != 0)
        place = &(*place)->next_of_member;
    if (*place)
        return *place;
    *place = malloc(sizeof **place);
    if (!*place) {
        fail(error, "out of memory");
        return NULL;
    }
    **place = (struct posting){
        .route = {.address = *address, .account = member->account, .looked_up = take_lookup}};
    list_append(&postings, &(*place)->link);
    return *place;
}

static bool is_wanted(const struct posting *posting, const struct tenant *tenant)
{
    for (size_t i = 0; tenant && i < tenant->address_count; i++)
        if (!strcmp(tenant->addresses[i].text, posting->route.address.text))
            return true;
    return tenant && posting->own;
}

/* A tenant that is gone, which is NULL here, loses its running programs too. */
static void trim_to(struct member *member, const struct tenant *tenant)
{
    for (struct posting **place = &member->postings, *posting; (posting = *place);) {
        if (is_wanted(posting, tenant)) {
            place = &posting->next_of_member;
            continue;
        }
        *place = posting->next_of_member;
        route_withdraw(&posting->route);
        list_remove(&posting->link);
        free(posting);
    }
    if (tenant)
        return;
    tdelete(member, &members, compare_names);
    ready_forget(member->account);
    account_close(member->account);
    free(member);
}

static void drop_all_but(const struct tenant_list *list)
{
    for (struct list *link = accounts.next, *next; link != &accounts; link = next) {
        next = link->next;
        const struct account *account = CONTAINER_OF(link, struct account, link);
        const struct tenant *tenant = tenant_find(list, account->key.tenant);
        trim_to(member_named(account->key.tenant),
                tenant && tenant->id == account->id ? tenant : NULL);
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

static void announce_open_routes(void)
{
    lines_due = names_awaited_until;
    FOR_EACH (const struct posting, posting, &postings)
        if (route_is_looking_up(&posting->route) && clock_now() < lines_due)
            return;
    lines_due = NEVER;
    FOR_EACH (struct posting, posting, &postings) {
        bool is_open = posting->route.listener && !route_is_looking_up(&posting->route);
        if (announcement && is_open && !posting->announced)
            log_line("vgpud", "listening on %s, serving %s to the tenant %s",
                     posting->route.address.text, announcement, posting->route.account->key.tenant);
        posting->announced = is_open;
    }
}

static void open_closed_routes(void)
{
    close_cut_routes();
    struct error error;
    FOR_EACH (struct posting, posting, &postings)
        if (!posting->route.listener && !route_open(&posting->route, &error))
            note_problem(posting, &error);
    retry_due = clock_now() + RETRY_AFTER;
    if (!names_awaited_until)
        names_awaited_until = clock_now() + LINES_WAIT_FOR_NAMES;
    announce_open_routes();
}

static void follow(struct account *account, const struct tenant *tenant)
{
    account->key = tenant->key;
    identities_follow(account, tenant);
    account_set_limits(account, &tenant->limits, tenant->chosen);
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
        struct member *member = member_for(tenant, error);
        if (!member)
            return false;
        follow(member->account, tenant);
        for (size_t i = 0; i < tenant->address_count; i++)
            if (!post(member, &tenant->addresses[i], error))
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

bool roster_is_looking_up(const char *tenant)
{
    const struct member *member = member_named(tenant);
    for (const struct posting *each = member ? member->postings : NULL; each;
         each = each->next_of_member)
        if (route_is_looking_up(&each->route))
            return true;
    return false;
}

bool roster_serves(const char *tenant, struct error *error)
{
    const struct member *member = member_named(tenant);
    if (!member)
        return true;
    for (const struct posting *each = member->postings; each; each = each->next_of_member) {
        if (!each->route.listener)
            return fail(error, "%s", each->problem.text);
        if (route_is_looking_up(&each->route))
            return fail(error,
                        "cannot look up %s yet: the name server has not answered. vgpud keeps "
                        "trying. Check the name, or use an IP address.",
                        each->route.address.host);
    }
    uint64_t gpus;
    return placement_choose(member->account, &gpus, error);
}

bool roster_reload(struct error *error)
{
    struct tenant_list list;
    if (!store_list(folder, &list, error))
        return false;
    bool loaded = is_same_store(&list, error);
    if (loaded) {
        drop_all_but(&list);
        loaded = post_all(&list, error);
        ready_review();
        open_closed_routes();
    }
    free(list.tenants);
    return loaded;
}

bool roster_release(const char *tenant, struct error *error)
{
    const struct member *member = member_named(tenant);
    if (member)
        quarantine_lift(member->account);
    return roster_reload(error);
}

const char *roster_own_address(size_t index)
{
    FOR_EACH (const struct posting, posting, &postings)
        if (posting->own && index-- == 0)
            return posting->route.address.text;
    return NULL;
}

static bool open_own_route(struct member *member, const char *text, struct error *error)
{
    struct address address;
    if (!address_parse_for_host(text, &address, error))
        return false;
    if (address.kind == ADDRESS_TLS && !folder)
        return fail(error, "%s needs a key, which is kept in the state folder. Drop --no-state.",
                    text);
    struct posting *posting = post(member, &address, error);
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
    struct member *member = member_for(&tenant, error);
    if (!member)
        return false;
    for (size_t i = 0; i < options->address_count; i++)
        if (!open_own_route(member, options->addresses[i], error))
            return false;
    if (state)
        return roster_reload(error);
    ready_review();
    open_closed_routes();
    return true;
}

uint64_t roster_tick(void)
{
    if (folder) {
        quarantines_save(folder);
        identities_save(folder);
    }
    if (retry_due <= clock_now())
        open_closed_routes();
    if (lines_due <= clock_now())
        announce_open_routes();
    return min_u64(retry_due, lines_due);
}

void roster_close(void)
{
    /* Not withdrawn: the tenants keep their addresses, and their programs their pinned memory. */
    for (struct list *link = postings.next; link != &postings; link = link->next)
        route_close(&posting_at(link)->route);
    drop_all_but(&(struct tenant_list){0});
}
