#include "host/worker/core/handles.h"

#include <stdlib.h>

struct binding *bindings;
size_t binding_count;
static struct list holds = {&holds, &holds};

bool handle_prepare(uint32_t id)
{
    if (id < binding_count)
        return !bindings[id].object;
    if (id >= MOST_HANDLES)
        return false;
    size_t grown = min_u64(2 * (size_t)id + 64, MOST_HANDLES);
    struct binding *table = realloc(bindings, grown * sizeof *bindings);
    if (!table)
        return false;
    memset(table + binding_count, 0, (grown - binding_count) * sizeof *bindings);
    bindings = table;
    binding_count = grown;
    return true;
}

void handle_bind(struct object *object, struct object identity)
{
    *object = identity;
    bindings[object->id].object = object;
}

CUresult handle_bind_late(struct object *object, struct object identity)
{
    if (handle_prepare(identity.id)) {
        handle_bind(object, identity);
        return CUDA_SUCCESS;
    }
    *object = identity;
    object->destroy(object);
    return CUDA_ERROR_INVALID_HANDLE;
}

bool handle_belongs_to(uint32_t id, const struct context *context)
{
    return bindings[id].object->context == context;
}

void handle_destroy(uint32_t id)
{
    struct binding binding = bindings[id];
    bindings[id] = (struct binding){0};
    if (binding.hold)
        binding.hold->is_unbound = true;
    else
        binding.object->destroy(binding.object);
}

static enum handle_type last_type_in(const struct context *context)
{
    enum handle_type last = HANDLE_NONE;
    for (uint32_t id = 0; id < binding_count; id++) {
        const struct object *object = bindings[id].object;
        if (object && object->context == context && object->type > last)
            last = object->type;
    }
    return last;
}

void handles_destroy_all(const struct context *context)
{
    for (enum handle_type type; (type = last_type_in(context)) != HANDLE_NONE;)
        for (uint32_t id = 0; id < binding_count; id++)
            if (handle_is(id, type) && bindings[id].object->context == context)
                handle_destroy(id);
}

struct hold *handle_hold(uint32_t id)
{
    struct binding *binding = &bindings[id];
    if (!binding->hold && (binding->hold = malloc(sizeof *binding->hold))) {
        *binding->hold = (struct hold){.object = binding->object};
        list_append(&holds, &binding->hold->link);
    }
    if (binding->hold)
        binding->hold->count++;
    return binding->hold;
}

struct hold *handle_held(uint32_t id)
{
    return bindings[id].hold;
}

bool handles_are_held(const struct context *context)
{
    FOR_EACH (const struct hold, hold, &holds)
        if (hold->object->context == context)
            return true;
    return false;
}

bool hold_will_destroy(const struct hold *hold)
{
    return hold->count == 1 && hold->is_unbound;
}

void hold_release(struct hold *hold)
{
    if (--hold->count)
        return;
    if (hold->is_unbound)
        hold->object->destroy(hold->object);
    else
        bindings[hold->object->id].hold = NULL;
    list_remove(&hold->link);
    free(hold);
}

struct binding handle_lend(struct hold *hold)
{
    struct binding present = bindings[hold->object->id];
    bindings[hold->object->id] = (struct binding){hold->object, hold};
    return present;
}

void handle_take_back(const struct hold *hold, struct binding present)
{
    bindings[hold->object->id] = present;
}
