/* Gives objects the values that the API hands out, so that a stale or mistyped one is an error. */
#pragma once

#include <stdint.h>

struct context;

enum handle_type {
    HANDLE_STREAM = 1,
    HANDLE_EVENT,
    HANDLE_MODULE,
    HANDLE_FUNCTION,
    HANDLE_GRAPH,
    HANDLE_GRAPH_EXEC,
    HANDLE_ALLOCATION,
    HANDLE_BLAS,
};

/*
 * The handle owns the object, and calls dispose when it closes. When out of memory, disposes of
 * the object and returns NULL. The owner may be NULL, for what outlives contexts.
 */
void *handle_open(enum handle_type type, struct context *owner, void *object,
                  void (*dispose)(void *object));

/* NULL unless the handle is open, and of this type and owner. */
void *handle_find(enum handle_type type, const struct context *owner, const void *handle);

/* The handle must be open. */
void handle_close(const void *handle);
void handle_close_all(const struct context *owner);
