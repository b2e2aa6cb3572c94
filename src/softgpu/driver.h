/*
 * Initialisation, and the one lock over handles, queues and captures. Every function of the driver
 * expects that lock held unless it says otherwise; device work and parsing run without it.
 */
#pragma once

#include <pthread.h>

#include "base/util.h"
#include "softgpu/api.h"

void driver_lock(void);

/* Returns result, for "return driver_unlock(work())". */
CUresult driver_unlock(CUresult result);

/* Gives up the lock until the condition is signalled. It may return sooner. */
void driver_wait(pthread_cond_t *condition);

/* For all who wait for work or a context to end. They are woken once the lock is free for them. */
void driver_await_progress(void);
void driver_note_progress(void);

/* Whether this thread may call the API: after cuInit, and not from a host function. Any lock. */
CUresult driver_ready(void);

/* Marks the calling thread as one that runs host functions. Any lock. */
void driver_forbid_calls(void);
