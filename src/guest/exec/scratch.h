/* Lends memory without malloc, which a child of vfork, or of a threaded program, cannot call. */
#pragma once

#include <stddef.h>

/* Returns what "use" returns, and keeps its errno. The space is NULL if memory has run out. */
int with_scratch(size_t size, int (*use)(void *space, void *context), void *context);
