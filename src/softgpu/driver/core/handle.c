#include "softgpu/driver/core/handle.h"

#include <stdlib.h>

/* A handle is its slot's generation, never 0, above its slot's index. */
struct slot {
    void *object; /* NULL when free */
    struct context *owner;
    const struct handle_kind *kind;
    uint32_t generation;
    uint32_t next_free;
};

static struct slot *slots;
static uint32_t slot_count;
static uint32_t first_free; /* slot_count if there is none */

static bool grow(void)
{
    uint32_t count = slot_count ? slot_count * 2 : 256;
    struct slot *grown = count > slot_count ? realloc(slots, count * sizeof *grown) : NULL;
    if (!grown)
        return false;
    for (uint32_t i = slot_count; i < count; i++)
        grown[i] = (struct slot){.next_free = i + 1};
    slots = grown;
    slot_count = count;
    return true;
}

void *handle_open(const struct handle_kind *kind, struct context *owner, void *object)
{
    if (first_free == slot_count && !grow()) {
        kind->dispose(object);
        return NULL;
    }
    uint32_t index = first_free;
    uint32_t generation = slots[index].generation % UINT32_MAX + 1;
    first_free = slots[index].next_free;
    slots[index] = (struct slot){object, owner, kind, generation, 0};
    return (void *)((uintptr_t)generation << 32 | index);
}

void *handle_find(const struct handle_kind *kind, const struct context *owner, const void *handle)
{
    uint32_t index = (uint32_t)(uintptr_t)handle;
    if (index >= slot_count)
        return NULL;
    const struct slot *slot = &slots[index];
    bool matches =
        slot->generation == (uintptr_t)handle >> 32 && slot->kind == kind && slot->owner == owner;
    return matches ? slot->object : NULL;
}

static void close_slot(uint32_t index)
{
    struct slot closed = slots[index];
    slots[index] = (struct slot){.generation = closed.generation, .next_free = first_free};
    first_free = index;
    closed.kind->dispose(closed.object);
}

void handle_close(const void *handle)
{
    close_slot((uint32_t)(uintptr_t)handle);
}

void handle_close_all(const struct context *owner)
{
    for (uint32_t i = 0; i < slot_count; i++)
        if (slots[i].object && slots[i].owner == owner)
            close_slot(i);
}
