#include "host/daemon/policy/gpu_identities.h"

#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "host/daemon/policy/placement.h"

/* A locked store holds vgpud up for seconds at each try. */
#define RETRY_AFTER (30 * SECOND)

static const struct state *folder;
static struct timer save_timer;

void gpu_identities_init(const struct state *state)
{
    folder = state;
}

static bool same_uuid(const struct gpu_identity *one, const struct gpu_identity *other)
{
    return !memcmp(one->uuid, other->uuid, sizeof one->uuid);
}

static bool same_address(const struct gpu_identity *one, const struct gpu_identity *other)
{
    return one->domain == other->domain && one->bus == other->bus && one->device == other->device;
}

/* The GPU's own, unless the tenant already knows another GPU so. Then that of any in the set. */
static struct gpu_identity unused(const struct account *account, unsigned own, uint64_t gpus,
                                  bool (*same)(const struct gpu_identity *,
                                               const struct gpu_identity *))
{
    for (unsigned step = 0; step < host_gpus.count; step++) {
        unsigned gpu = (own + step) % host_gpus.count;
        bool used = !(gpus >> gpu & 1);
        for (size_t i = 0; i < account->identity_count; i++)
            used |= same(&account->rules->identities[i], &host_gpus.at[gpu].identity);
        if (!used)
            return host_gpus.at[gpu].identity;
    }
    return host_gpus.at[own].identity; /* MIG devices share an address */
}

static struct gpu_identity for_pool(const struct account *account)
{
    /* Out of the way of the real devices that a tenant may see. */
    struct gpu_identity identity = {.domain = 0xfff0, .bus = 1};
    uint64_t hash = hash_text(account->key.tenant);
    for (size_t i = 0; i < sizeof identity.uuid; i++)
        identity.uuid[i] = host_gpus.at[0].identity.uuid[i] ^ (uint8_t)(hash >> i % 8 * 8);
    return identity;
}

static void save(struct timer *timer)
{
    struct buffer unsaved = {0};
    bool listed = true;
    FOR_EACH (struct account, account, &accounts) {
        struct new_identities each = {account->id, account->rules->identities,
                                      account->identity_count};
        if (account->identity_count > account->identities_stored)
            listed &= buffer_append(&unsaved, &each, sizeof each);
    }
    struct error error = {"out of memory"};
    size_t count = unsaved.size / sizeof(struct new_identities);
    if (listed && (!count || store_identities(folder, (struct new_identities *)unsaved.data, count,
                                              &error))) {
        FOR_EACH (struct account, account, &accounts)
            account->identities_stored = account->identity_count;
    } else {
        log_line("vgpud", "the UUIDs of tenants' GPUs are not stored yet: %s", error.text);
        timer_set(timer, clock_now() + RETRY_AFTER, save);
    }
    buffer_free(&unsaved);
}

static void add_new(struct account *account, struct gpu_identity identity)
{
    account->rules->identities[account->identity_count++] = identity;
    if (folder && !timer_is_set(&save_timer))
        timer_set(&save_timer, SOON, save);
}

static void cover(struct account *account, bool is_pool, uint64_t gpus)
{
    if (is_pool && !account->identity_count)
        add_new(account, for_pool(account));
    for (unsigned gpu = 0, position = 0; !is_pool && gpu < host_gpus.count; gpu++) {
        if (!(gpus >> gpu & 1) || position++ < account->identity_count)
            continue;
        struct gpu_identity named = unused(account, gpu, gpus, same_uuid);
        struct gpu_identity identity = unused(account, gpu, gpus, same_address);
        memcpy(identity.uuid, named.uuid, sizeof identity.uuid);
        identity.is_mig = named.is_mig;
        add_new(account, identity);
    }
}

void gpu_identities_cover(struct account *account, uint64_t gpus)
{
    cover(account, account->gpus.is_pool, gpus);
}

void gpu_identities_follow(struct account *account, const struct tenant *tenant)
{
    const struct gpu_identities *stored = &tenant->identities;
    account->identities_stored = stored->count;
    for (; account->identity_count < stored->count; account->identity_count++)
        account->rules->identities[account->identity_count] = stored->at[account->identity_count];
    uint64_t gpus;
    struct error since_removed;
    if (!stored->count && tenant->has_former_gpus &&
        gpu_choice_resolve(&tenant->former_gpus, &host_gpus, &gpus, &since_removed))
        cover(account, tenant->former_gpus.is_pool, gpus);
}
