/*
 * Has the guest do its part of a task. The asking threads read the answers themselves, from a ring
 * of their own: the dispatcher may be stuck in a driver whose queue is full behind that very task.
 */
#pragma once

#include "base/util.h"

/* Waits for the task to run, or for some bytes of its upload. Several threads may be waiting. */
void ask_guest(uint32_t task, uint64_t offset, uint64_t size, void *answer);
