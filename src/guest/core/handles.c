#include "guest/core/handles.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "guest/core/readable_handles.h"
#include "guest/core/report.h"

/* The top byte makes a handle no valid address. Those of libraries' objects are the exception. */
enum {
    TYPE_SHIFT = 56,
    TYPE_MARK = 0x60,
    SERIAL_SHIFT = 24
};
_Static_assert(TYPE_MARK + HANDLE_TYPE_COUNT < 0xff, "each type needs a top byte of its own");
#define ID_MASK ((UINT64_C(1) << SERIAL_SHIFT) - 1)

struct slot {
    struct object *object;
    const void *handle; /* NULL while it is hidden */
    uint32_t next_free; /* an id plus one; 0 ends the list */
};

static struct buffer table;
static uint32_t first_free;
static uint32_t serial;

static struct slot *slot_at(uint64_t id)
{
    return id < table.size / sizeof(struct slot) ? (struct slot *)table.data + id : NULL;
}

static bool take_id(uint32_t *id)
{
    if (first_free) {
        *id = first_free - 1;
        first_free = slot_at(*id)->next_free;
        return true;
    }
    *id = table.size / sizeof(struct slot);
    if (*id >= MOST_HANDLES)
        report("the program holds %d streams, events, graphs and other handles, which is the "
               "limit. Destroy those that it no longer needs.",
               MOST_HANDLES);
    return *id < MOST_HANDLES && buffer_append(&table, &(struct slot){0}, sizeof(struct slot));
}

static void *marked_handle(enum handle_type type, uint32_t id)
{
    return (void *)((uint64_t)(TYPE_MARK + type) << TYPE_SHIFT |
                    (uint64_t)++serial << SERIAL_SHIFT | id);
}

void *object_create(enum handle_type type, size_t size, struct context *context)
{
    struct object *object = calloc(1, size);
    if (!object || !take_id(&object->id)) {
        free(object);
        return NULL;
    }
    object->context = context;
    object->handle = type == HANDLE_LIBRARY_OBJECT ? readable_handle(object->id, ++serial)
                                                   : marked_handle(type, object->id);
    *slot_at(object->id) = (struct slot){.object = object, .handle = object->handle};
    if (object->handle)
        return object;
    object_destroy(object);
    return NULL;
}

void *object_find(const void *handle, enum handle_type type)
{
    bool is_readable = type == HANDLE_LIBRARY_OBJECT;
    if (!is_readable && (uintptr_t)handle >> TYPE_SHIFT != TYPE_MARK + type)
        return NULL;
    const struct slot *slot =
        slot_at(is_readable ? readable_handle_id(handle) : (uintptr_t)handle & ID_MASK);
    return handle && slot && slot->handle == handle ? slot->object : NULL;
}

void object_hide(struct object *object)
{
    slot_at(object->id)->handle = NULL;
}

void objects_hide_all(const struct context *context)
{
    const struct slot *slot;
    for (uint32_t id = 0; (slot = slot_at(id)); id++)
        if (slot->object && slot->object->context == context)
            object_hide(slot->object);
}

void object_destroy(struct object *object)
{
    if (object->release)
        object->release(object);
    if (object->handle && readable_handle_id(object->handle) == object->id)
        readable_handle_check(object->id);
    *slot_at(object->id) = (struct slot){.next_free = first_free};
    first_free = object->id + 1;
    free(object);
}

void objects_destroy_all(const struct context *context)
{
    const struct slot *slot;
    for (uint32_t id = 0; (slot = slot_at(id)); id++)
        if (slot->object && slot->object->context == context)
            object_destroy(slot->object);
}

void *object_keep_if(struct object *object, CUresult status)
{
    if (status == CUDA_SUCCESS)
        return object->handle;
    object_destroy(object);
    return NULL;
}
