/*
 * Holds an agent's connections until they ask for a channel, so that a silent one costs no slice,
 * process or worker. When too many are silent, the oldest is refused.
 */
#pragma once

#include "base/error.h"

enum {
    MOST_SILENT_PROGRAMS = 256
};

struct reception {
    int fd; /* readable when reception_next has something to do */
    int listener;
    int silent[MOST_SILENT_PROGRAMS]; /* the oldest first */
    unsigned count;
};

/* The caller keeps the listener. */
bool reception_open(struct reception *reception, int listener, struct error *error);

/*
 * Returns a connection that has asked, which the caller then owns. Otherwise it returns -1, with
 * errno set to EAGAIN or to the reason why a connection cannot be accepted.
 */
int reception_next(struct reception *reception);

/* Also for a forked child, which leaves its parent's undisturbed. */
void reception_close(struct reception *reception);
