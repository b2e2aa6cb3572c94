#include "objects.h"

#include <stdlib.h>

#include "board.h"
#include "channel.h"
#include "memory.h"

static struct range_map objects;

static uint64_t key_of(uint32_t client, uint32_t handle)
{
    return (uint64_t)client << 32 | handle;
}

struct object *object_find(uint32_t client, uint32_t handle)
{
    return (struct object *)range_map_at(&objects, key_of(client, handle));
}

struct object *object_create(uint32_t client, uint32_t parent_handle, uint32_t *handle)
{
    static uint32_t next_handle = 0xc1d00001;
    if (!*handle)
        *handle = next_handle++;
    if (!client)
        client = *handle;
    struct object *parent = object_find(client, parent_handle);
    struct object *object = calloc(1, sizeof *object);
    if (!object || object_find(client, *handle))
        give_up("cannot make the object %#x", *handle);
    object->key = (struct range){.start = key_of(client, *handle), .size = 1};
    range_map_insert(&objects, &object->key);
    list_init(&object->children);
    list_init(&object->link);
    if (parent) {
        list_append(&parent->children, &object->link);
        object->gpu = parent->gpu;
    }
    return object;
}

void object_destroy(struct object *object)
{
    for (struct list *child; (child = list_pop(&object->children));)
        object_destroy(CONTAINER_OF(child, struct object, link));
    if (object->channel)
        channel_destroy(object->channel);
    if (object->memory)
        memory_release(object->memory);
    list_remove(&object->link);
    range_map_remove(&objects, &object->key);
    free(object);
}
