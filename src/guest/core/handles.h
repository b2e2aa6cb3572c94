/*
 * The handles that programs hold. One is a type, a serial number and the id that the worker knows,
 * so a stale or mistaken handle is caught without being followed. The table owns the objects.
 */
#pragma once

#include "generated/messages.h"

struct context;

/* The first member of every object. */
struct object {
    void *handle;
    uint32_t id;
    unsigned holds;                         /* see holds.h */
    struct context *context;                /* which takes it along when it closes; may be NULL */
    void (*release)(struct object *object); /* undoes its links to other objects; may be NULL */
};

/* A zeroed object of this size, or NULL. */
void *object_create(enum handle_type type, size_t size, struct context *context);

/* NULL unless the handle is live and of this type. */
void *object_find(const void *handle, enum handle_type type);

/* Nothing finds it any more, but its id stays taken until it is destroyed. */
void object_hide(struct object *object);
void objects_hide_all(const struct context *context);

void object_destroy(struct object *object);
void objects_destroy_all(const struct context *context);

/* Ends a creation: the object's handle if the worker agreed, else NULL, and it is destroyed. */
void *object_keep_if(struct object *object, CUresult status);
