/*
 * How long one end waits for the other while they connect. It counts only the time that it watches,
 * so a pause or a suspend of its own machine uses none of it up.
 */
#pragma once

#include "base/clock.h"
#include "base/util.h"

struct patience {
    uint64_t length, used;
    /* Optional. Asked several times a second, and true starts the wait afresh. */
    bool (*peer_is_at_work)(void);
};

/* Waits for the events on a descriptor, or for nothing with -1. False once the time is used up. */
bool patience_wait(struct patience *patience, int fd, short events);

/* The same, but it gives up once it has used this much more. */
bool patience_wait_up_to(struct patience *patience, uint64_t most, int fd, short events);

uint64_t patience_left(const struct patience *patience);
