/*
 * Keeps the commands that cannot go to the driver yet, and those that CUDA orders after them, while
 * all others are served. It keeps the objects that they name alive too. Dispatcher only.
 */
#pragma once

#include "host/worker/core/dispatch.h"

enum standing {
    STANDING_FREE,      /* nothing that is held comes before it */
    STANDING_BEHIND,    /* it must be held */
    STANDING_NOT_READY, /* a query, of work that is held */
    STANDING_PRESSING,  /* it cannot be held, so no more is read until it is free */
};

bool backlog_is_empty(void);

/* For the latest command. It may be asked again. */
enum standing backlog_standing(const struct message *message);

/* Takes a copy of a command that is behind others, or that the gate has refused. */
void backlog_add(const struct message *message);

/* The guest has sent far more since it was asked to wait. No more is read meanwhile. */
bool backlog_is_overflowing(void);

/* Offers each command whose time has come, and drops those that are taken. True if any was. */
bool backlog_advance(bool (*try_to_serve)(const struct message *message), bool is_pressed);
