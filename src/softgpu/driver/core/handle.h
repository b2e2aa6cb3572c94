/* Gives objects the values that the API hands out, so that a stale or mistyped one is an error. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct context;

/* Each kind of object defines one, whose address tells its handles from all others. */
struct handle_kind {
    void (*dispose)(void *object);
    bool refused_as_value; /* a bad one is an invalid value to the driver, not an invalid handle */
};

/*
 * The handle owns the object, and disposes of it when it closes. When out of memory, disposes of
 * the object and returns NULL. The owner may be NULL, for what outlives contexts.
 */
void *handle_open(const struct handle_kind *kind, struct context *owner, void *object);

/* NULL unless the handle is open, and of this kind and owner. */
void *handle_find(const struct handle_kind *kind, const struct context *owner, const void *handle);

/* The handle must be open. */
void handle_close(const void *handle);
void handle_close_all(const struct context *owner);
