/*
 * Decides when each command is served: at once, or from the backlog when its stream's order and the
 * gate allow. Dispatcher only.
 */
#pragma once

#include "protocol/wire.h"

bool scheduler_takes_more(void);

/* The bytes must stay in place until it takes more. */
void scheduler_take(struct reader command);

bool scheduler_needs_review(void);

/* Serves the held commands whose time has come. Between two commands. True if there were any. */
bool scheduler_review(void);

/* Between reviews: a stream that stalls rings no bell, nor one beside an endless kernel. */
uint64_t scheduler_longest_nap(void);

/* Once the gate's doorbell has rung. */
void scheduler_hasten_review(void);
