/* Sets of the pointers that the program has been given, so that any other is an error. */
#pragma once

#include <stdbool.h>

struct registry {
    void *root;
};

/* One lock for all of them. It is never held across a call to the host. */
void registry_lock(void);
void registry_unlock(void);

/* Needs the lock. */
bool registry_has(const struct registry *registry, const void *pointer);

/* These take it. They are false if there is no memory, or no such pointer. */
bool registry_add(struct registry *registry, const void *pointer);
bool registry_remove(struct registry *registry, const void *pointer);
