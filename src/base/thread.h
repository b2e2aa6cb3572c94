/* Starts background threads. */
#pragma once

#include <stdbool.h>

/* The thread is detached and blocks all signals, which stay with the program's own threads. */
bool thread_start(const char *name, void *(*run)(void *), void *argument);
