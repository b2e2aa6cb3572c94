/*
 * Initialisation, and the one lock over handles, queues and captures. Every function of the driver
 * expects that lock held unless it says otherwise; device work and parsing run without it.
 */
#pragma once

#include <pthread.h>

#include "base/util.h"
#include "softgpu/driver/core/api.h"

void driver_lock(void);

/* Returns result, for "return driver_unlock(work())". */
CUresult driver_unlock(CUresult result);

/*
 * A bell is what a thread waits for, giving up the lock meanwhile. It may wake for another's.
 * One that is rung sounds when the lock is next given up, so that those who wake find it free.
 */
unsigned driver_new_bell(void); /* never 0 */
void driver_wait(unsigned bell);
void driver_ring(unsigned bell);
void driver_ring_all(void);

/* Calls set_up unless that has succeeded before. A forked child cannot start the driver again. */
CUresult driver_initialise(CUresult (*set_up)(void));

/* Whether this thread may call the API: after cuInit, and not from a host function. Any lock. */
CUresult driver_ready(void);

/* Marks the calling thread as one that runs host functions. Any lock. */
void driver_forbid_calls(void);
