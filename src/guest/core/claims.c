#include "guest/core/claims.h"

#include "guest/core/session.h"

static struct list claims = {&claims, &claims};
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;

static bool overlap(const struct claim *one, const struct claim *other)
{
    return one->subject == other->subject &&
           (one->start - other->start < other->size || other->start - one->start < one->size);
}

static bool must_wait(const struct claim *claim)
{
    for (const struct list *link = claim->link.previous; link != &claims; link = link->previous)
        if (overlap(claim, (const struct claim *)link))
            return true;
    return false;
}

void claim_part(struct claim *claim, const void *subject, uint64_t start, uint64_t size)
{
    *claim = (struct claim){.subject = subject, .start = start, .size = size};
    list_append(&claims, &claim->link);
    while (must_wait(claim))
        session_wait(&ended);
}

void claim_whole(struct claim *claim, const void *subject)
{
    claim_part(claim, subject, 0, UINT64_MAX);
}

void claim_end(struct claim *claim)
{
    list_remove(&claim->link);
    if (!list_empty(&claims))
        pthread_cond_broadcast(&ended);
}
