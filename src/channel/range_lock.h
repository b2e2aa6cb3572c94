/*
 * Tells when a slice's last user is really gone. Each user gets the file opened anew with a lock on
 * its range, which the kernel keeps until the last descriptor and mapping of that opening are gone,
 * whatever becomes of the process that took the lock.
 */
#pragma once

#include "base/util.h"

/* Opens fd's file again, with the lock. The caller owns the result: -1 and EBUSY if it is taken. */
int range_lock_open(int fd, uint64_t offset, uint64_t size);

/* On fd's own opening, and without waiting. */
bool range_lock(int fd, uint64_t offset, uint64_t size);
void range_unlock(int fd, uint64_t offset, uint64_t size);

/* By any other opening. */
bool range_is_locked(int fd, uint64_t offset, uint64_t size);

/* For failures: closes the descriptor, keeps errno, and returns -1. */
int close_failed(int fd);
