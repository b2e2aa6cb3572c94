/* The guest's ids, and the objects that they name. The table owns the objects. Dispatcher only. */
#pragma once

#include "generated/messages.h"

struct context;

/* The first member of every object. */
struct object {
    enum handle_type type;
    uint32_t id;
    struct context *context;
    void (*destroy)(struct object *object); /* frees it, with its context current */
};

bool handle_is(uint32_t id, enum handle_type type);

/* Whether the id is free, making room for it so that handle_bind cannot fail. */
bool handle_prepare(uint32_t id);
void handle_bind(struct object *object, struct object identity);

/* For an id that the dispatcher has checked. */
void *handle_get(uint32_t id);
bool handle_belongs_to(uint32_t id, const struct context *context);
void handle_destroy(uint32_t id);

/* Destroys every object of one type in a context. */
void handles_destroy_all(const struct context *context, enum handle_type type);
