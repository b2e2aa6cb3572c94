/* The guest's ids, and the objects that they name. The table owns the objects. Dispatcher only. */
#pragma once

#include <cuda.h>

#include "base/list.h"
#include "generated/messages.h"

struct context;

/* The first member of every object. */
struct object {
    enum handle_type type;
    uint32_t id;
    struct context *context;
    void (*destroy)(struct object *object); /* frees it, with its context current */
};

struct binding {
    struct object *object;
    struct hold *hold;
};

/* By id. They are here only so that the look-ups, of which a launch makes many, are inlined. */
extern struct binding *bindings;
extern size_t binding_count;

static inline bool handle_is(uint32_t id, enum handle_type type)
{
    return id < binding_count && bindings[id].object && bindings[id].object->type == type;
}

/* Whether the id is free, making room for it so that handle_bind cannot fail. */
bool handle_prepare(uint32_t id);
void handle_bind(struct object *object, struct object identity);

/* After a job, during which the id may have been taken. The object is then destroyed. */
CUresult handle_bind_late(struct object *object, struct object identity);

/* For an id that the dispatcher has checked. */
static inline void *handle_get(uint32_t id)
{
    return bindings[id].object;
}

bool handle_belongs_to(uint32_t id, const struct context *context);
void handle_destroy(uint32_t id);

/* Objects use those of earlier types, so the last type goes first. */
void handles_destroy_all(const struct context *context);

/*
 * Keeps an object alive for jobs, and for commands that wait. If the guest destroys it meanwhile,
 * its id is free at once, and the object goes with the last release.
 */
struct hold {
    struct list link;
    struct object *object;
    uint64_t count;
    bool is_unbound;
    uint64_t last_change, last_served; /* the backlog's numbers for commands that change it */
    struct object *changed_in;         /* the subject of the last of those, until that is served */
};

/* NULL if memory has run out. */
struct hold *handle_hold(uint32_t id);

/* NULL if it has none. */
struct hold *handle_held(uint32_t id);
bool handles_are_held(const struct context *context);

/* If it will, the object's context must be current. */
bool hold_will_destroy(const struct hold *hold);
void hold_release(struct hold *hold);

/* Gives a held object its old id for the length of one command, and returns what had that. */
struct binding handle_lend(struct hold *hold);
void handle_take_back(const struct hold *hold, struct binding present);
