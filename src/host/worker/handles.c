#include "host/worker/handles.h"

#include <stdlib.h>

static struct object **objects;
static size_t capacity;

bool handle_is(uint32_t id, enum handle_type type)
{
    return id < capacity && objects[id] && objects[id]->type == type;
}

bool handle_prepare(uint32_t id)
{
    if (id < capacity)
        return !objects[id];
    if (id >= MOST_HANDLES)
        return false;
    size_t grown = min_u64(2 * (size_t)id + 64, MOST_HANDLES);
    struct object **table = realloc(objects, grown * sizeof *objects);
    if (!table)
        return false;
    memset(table + capacity, 0, (grown - capacity) * sizeof *objects);
    objects = table;
    capacity = grown;
    return true;
}

void handle_bind(struct object *object, struct object identity)
{
    *object = identity;
    objects[object->id] = object;
}

void *handle_get(uint32_t id)
{
    return objects[id];
}

bool handle_belongs_to(uint32_t id, const struct context *context)
{
    return objects[id]->context == context;
}

void handle_destroy(uint32_t id)
{
    struct object *object = objects[id];
    objects[id] = NULL;
    object->destroy(object);
}

void handles_destroy_all(const struct context *context, enum handle_type type)
{
    for (uint32_t id = 0; id < capacity; id++)
        if (handle_is(id, type) && objects[id]->context == context)
            handle_destroy(id);
}
