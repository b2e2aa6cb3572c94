/*
 * What the scheduler must know of a command that is not served at once, or that is in a stream.
 * Each file gives the rules of the commands that it handles. All zeros is the usual case.
 */
#pragma once

#include "host/worker/core/dispatch.h"

enum standing {
    STANDING_FREE,      /* nothing that is held comes before it */
    STANDING_BEHIND,    /* it must be held */
    STANDING_NOT_READY, /* a query, of work that is held */
    STANDING_PRESSING,  /* it cannot be held, so no more is read until it is free */
};

struct ordering {
    uint16_t number;
    /* Any other command might block in the driver, behind a kernel that no mark yet follows. */
    bool continues_batch;
    /* Its object is the first that is no stream. Commands that follow it wait for held changes. */
    bool changes_object, follows_object;
    /* In the legacy stream it adds no work, and so holds up no later command. */
    bool only_waits;
    /* What the driver's queue has to take for it, if not PLACES_PER_SIGNAL. */
    unsigned (*places)(const struct message *message);
    /* While there is a backlog, if not backlog_usual_standing. Its handles are sound. */
    enum standing (*standing)(const struct message *message);
    void (*before_holding)(const struct message *message);
};

/* A file's table of them, which is registered as the program starts. */
#define ORDERINGS(...)                                                \
    __attribute__((constructor)) static void register_orderings(void) \
    {                                                                 \
        const struct ordering table[] = {__VA_ARGS__};                \
        for (size_t i = 0; i < COUNT_OF(table); i++)                  \
            orderings[table[i].number] = table[i];                    \
    }

extern struct ordering orderings[MOST_COMMANDS];

static inline const struct ordering *ordering_of(const struct message *message)
{
    return &orderings[message->number];
}

unsigned places_none(const struct message *message);
unsigned places_one(const struct message *message);

/* For a command whose bytes the driver queues too. */
unsigned places_by_size(const struct message *message);

enum standing standing_always_free(const struct message *message);
