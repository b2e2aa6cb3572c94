#include "host/daemon/admission/reboots.h"

#include <stdlib.h>
#include <string.h>

/* A boot's last bytes may be read a little after its machine has stopped. */
#define LATE_DELIVERY (500 * MILLISECOND)

enum {
    MOST_BOOTS_WITHOUT_STREAMS = 64
};

static bool is_same_source(const struct boot *a, const struct boot *b)
{
    return !strcmp(a->peer.name, b->peer.name);
}

static bool look_alike(const struct boot *a, const struct boot *b)
{
    /* No two VMs have one CID at a time, even if one of them is paused. */
    if (a->peer.cid && b->peer.cid)
        return a->peer.cid == b->peer.cid;
    if (!a->identity.installation || a->identity.installation != b->identity.installation)
        return false;
    /* A machine id is often cloned with its disk. */
    if (a->identity.hardware && b->identity.hardware)
        return a->identity.hardware == b->identity.hardware;
    return is_same_source(a, b);
}

static struct boot *find(struct list *boots, const struct boot *wanted)
{
    FOR_EACH (struct boot, boot, boots)
        if (boot->identity.boot == wanted->identity.boot &&
            boot->identity.installation == wanted->identity.installation &&
            boot->identity.hardware == wanted->identity.hardware && is_same_source(boot, wanted))
            return boot;
    return NULL;
}

static void forget_oldest_if_many(struct list *boots)
{
    struct boot *oldest = NULL;
    unsigned count = 0;
    FOR_EACH (struct boot, boot, boots)
        if (!boot->streams && !count++)
            oldest = boot;
    if (count < MOST_BOOTS_WITHOUT_STREAMS)
        return;
    list_remove(&oldest->link);
    free(oldest);
}

static struct boot *add(struct list *boots, const struct boot *described)
{
    forget_oldest_if_many(boots);
    struct boot *boot = malloc(sizeof *boot);
    if (!boot)
        return NULL;
    *boot = *described;
    /* One boot has several records if it has containers, users or addresses that differ. */
    FOR_EACH (const struct boot, other, boots)
        if (other->identity.boot == boot->identity.boot)
            boot->began = min_u64(boot->began, other->began);
    list_append(boots, &boot->link);
    return boot;
}

static void note_succession(struct boot *earlier, const struct boot *later)
{
    earlier->succeeded =
        earlier->succeeded ? min_u64(earlier->succeeded, later->began) : later->began;
}

void reboots_note_alive(struct list *boots, struct boot *boot, uint64_t when)
{
    boot->last_alive = max_u64(boot->last_alive, when);
    if (boot->has_clone || !boot->succeeded || boot->last_alive <= boot->succeeded + LATE_DELIVERY)
        return;
    boot->has_clone = true;
    FOR_EACH (struct boot, other, boots)
        other->has_clone |= look_alike(boot, other);
}

struct boot *reboots_note(struct list *boots, const struct identity *identity,
                          const struct peer *peer, uint64_t now)
{
    struct boot described = {
        .identity = *identity, .peer = *peer, .began = now - min_u64(identity->agent_age, now - 1)};
    struct boot *boot = find(boots, &described);
    if (!identity->boot || (!boot && !(boot = add(boots, &described))))
        return NULL;
    boot->began = min_u64(boot->began, described.began);
    FOR_EACH (struct boot, other, boots) {
        if (other->identity.boot == identity->boot || !look_alike(boot, other))
            continue;
        if (other->began <= boot->began)
            note_succession(other, boot);
        else
            note_succession(boot, other);
        reboots_note_alive(boots, other, other->last_alive);
        boot->has_clone |= other->has_clone;
    }
    reboots_note_alive(boots, boot, now);
    return boot;
}

bool boot_seems_over(const struct boot *boot)
{
    return boot->succeeded && !boot->has_clone;
}

void reboots_forget(struct list *boots)
{
    for (struct list *link; (link = list_pop(boots));)
        free(CONTAINER_OF(link, struct boot, link));
}
