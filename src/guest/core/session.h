/*
 * This process's connection to its worker. One lock guards the command ring and every object of the
 * driver. A thread gives it up only to wait for the device, and then looks its objects up again.
 */
#pragma once

#include <pthread.h>

#include "channel/grant.h"
#include "guest/extension.h"

struct session {
    char server[128];
    struct channel channel;
    unsigned disabled_shortcuts;
    struct host_info host;
    uint64_t arena, window, window_size;
};

extern struct session session;

/* Connects unless it has already. After a failure, a later call tries again. */
CUresult session_connect(void);

/* Takes the lock once connected, unless this thread or process may not call CUDA. */
CUresult session_enter(void);

void session_lock(void);
void session_unlock(void);

/* Waits on a condition, giving up the lock meanwhile. */
void session_wait(pthread_cond_t *condition);

bool shortcut_is_on(enum shortcut shortcut);
