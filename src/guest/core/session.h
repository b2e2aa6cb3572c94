/*
 * This process's connection to its worker. One lock guards the command ring and every object of the
 * driver. A thread gives it up whenever it waits for a reply. It holds the objects that it needs
 * afterwards (holds.h), or looks them up again.
 */
#pragma once

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "channel/grant.h"
#include "guest/extension.h"

enum session_state {
    SESSION_UNCONNECTED,
    SESSION_CONNECTING,
    SESSION_CONNECTED,
    SESSION_FORKED /* in the child of a program that had started CUDA */
};

struct session {
    _Atomic enum session_state state;
    atomic_bool is_initialised; /* by cuInit */
    char server[128];
    struct channel channel;
    unsigned disabled_shortcuts;
    struct host_info host;
    uint64_t arena, window, window_size;
    alignas(64) pthread_mutex_t lock; /* on a cache line of its own */
};

extern struct session session;

static inline void session_lock(void)
{
    pthread_mutex_lock(&session.lock);
}

static inline void session_unlock(void)
{
    pthread_mutex_unlock(&session.lock);
}

/* Waits on a condition, giving up the lock meanwhile. */
static inline void session_wait(pthread_cond_t *condition)
{
    pthread_cond_wait(condition, &session.lock);
}

bool shortcut_is_on(enum shortcut shortcut);
