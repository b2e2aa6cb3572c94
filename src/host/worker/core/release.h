/*
 * Frees things in the background, once the guest can no longer name them. They stay charged until
 * then, so whoever finds memory short, or reports how much there is, first waits for the releases.
 */
#pragma once

#include "host/worker/core/context.h"

/*
 * From the dispatcher. "run" is called on another thread, and any "finish" on the dispatcher.
 * With a context, that is current in "run", and the driver may wait there for its kernels. Releases
 * with none never wait behind those.
 */
void release_later(const struct context *context, void (*run)(void *thing),
                   void (*finish)(void *thing), void *thing);

/* Finishes those that have run. */
void releases_collect(void);

bool releases_are_pending(void);

/* Until those so far have run. From any thread but theirs, with no lock that they take. */
void releases_await(void);

/* The same, but it soon gives up on those that wait for kernels. */
void releases_await_briefly(void);
