#include "objects.h"

#include <stdio.h>

#include "buffers.h"

enum {
    KIND_COUNT = 32,
    MOST_OF_A_KIND = 4,
    MOST_NODES = 24,
    /* The kinds that belong to no context. */
    CONTEXT_FREE = LIBRARY | KERNEL_HANDLE | PAGEABLE | POOLED | MAPPED | PHYSICAL | RESERVATION |
                   POOL | CONTEXT,
};

static struct {
    const char *name;
    int (*destroy)(const struct object *);
    unsigned made;
    void *ended; /* the latest handle that is no longer live */
} kinds_known[KIND_COUNT];

static struct object objects[256], blank, new_model;
static struct object *picks[16];
static size_t pick_count;

static unsigned index_of(enum kind kind)
{
    return __builtin_ctz(kind);
}

void kind_describe(enum kind kind, const char *name, int (*destroy)(const struct object *))
{
    kinds_known[index_of(kind)].name = name;
    kinds_known[index_of(kind)].destroy = destroy;
}

struct object *object_after(const struct object *previous, enum kind kinds)
{
    for (size_t i = previous ? previous - objects + 1 : 0; i < COUNT_OF(objects); i++)
        if (objects[i].kind & kinds)
            return &objects[i];
    return NULL;
}

struct object *object_find(const void *value, enum kind kinds)
{
    struct object *object = NULL;
    while ((object = object_after(object, kinds)) && object->value != value)
        continue;
    return object;
}

struct object *object_add(struct object model)
{
    struct object *object = objects;
    while (object->kind)
        MUST(++object == objects + COUNT_OF(objects));
    *object = model;
    snprintf(object->name, sizeof object->name, "%s%u", kinds_known[index_of(model.kind)].name,
             ++kinds_known[index_of(model.kind)].made);
    if (!(model.kind & CONTEXT_FREE) && !object->context)
        MUST(cuCtxGetCurrent(&object->context));
    return object;
}

void object_forget(struct object *object)
{
    for (struct object *child = NULL; (child = object_after(child, ~0));)
        if (child->parent == object)
            object_forget(child);
    /* A primary context's handle stays good, and a reservation's address is handed out again. */
    if (object->kind && object->kind != RESERVATION &&
        !(object->kind == CONTEXT && object->borrowed))
        kinds_known[index_of(object->kind)].ended = object->value;
    *object = (struct object){0};
}

struct object *object_draw(enum kind kinds, bool (*accepts)(const struct object *))
{
    struct object *suitable[COUNT_OF(objects)];
    size_t count = 0;
    for (struct object *each = NULL; (each = object_after(each, kinds));)
        if (!accepts || accepts(each))
            suitable[count++] = each;
    return count ? suitable[below(count)] : NULL;
}

struct object *pick(enum kind kinds, bool (*accepts)(const struct object *))
{
    struct object *object = object_draw(kinds, accepts);
    if (!object) {
        drop_step();
        return &blank;
    }
    say("%s", object->name);
    MUST(pick_count == COUNT_OF(picks));
    return picks[pick_count++] = object;
}

struct object *picked(enum kind kinds)
{
    for (size_t i = pick_count; i--;)
        if (picks[i]->kind & kinds)
            return picks[i];
    return &blank;
}

void hold_picked(void)
{
    for (size_t i = 0; i < pick_count; i++)
        for (struct object *each = picks[i]; each; each = each->parent)
            each->held |= !(each->kind & (STREAM | EVENT | GRAPH | NODE | EXECUTABLE));
    for (struct object *each = NULL; (each = object_after(each, REGISTERED));)
        each->held |= each->parent->held;
}

/* Freed memory is not among them, as its address is soon handed out again. */
static void *bad_handle(enum kind kinds)
{
    void *ended = kinds & MEMORY || one_in(2) ? NULL : kinds_known[index_of(kinds)].ended;
    say(ended ? "ended" : "NULL");
    if (ended)
        undefined();
    return ended;
}

void *handle(enum kind kind)
{
    return wrong(2) ? bad_handle(kind) : pick(kind, NULL)->value;
}

static bool can_end(const struct object *object)
{
    return !object->held && !object->borrowed;
}

static void forget(void *object)
{
    object_forget(object);
}

void *ending(enum kind kinds)
{
    if (wrong(1))
        return bad_handle(kinds);
    struct object *object = pick(kinds, can_end);
    on_success(forget, object);
    return object->value;
}

struct object *model(void)
{
    return &new_model;
}

static void adopt(void *room)
{
    new_model.value = *(void **)room;
    struct object *object =
        new_model.borrowed ? object_find(new_model.value, new_model.kind) : NULL;
    if (new_model.value && !object) {
        object = object_add(new_model);
        if (object->kind & MEMORY)
            buffer_fill(object);
    }
    say("%s", object ? object->name : "NULL");
}

void *made_in(enum kind kind, size_t size)
{
    unsigned count = 0;
    for (struct object *each = NULL; (each = object_after(each, kind));)
        count += !each->held;
    if (count >= (kind == NODE ? MOST_NODES : MOST_OF_A_KIND))
        drop_step();
    new_model.kind = kind;
    return output_for(adopt, size);
}

void *made(enum kind kind)
{
    return made_in(kind, sizeof(void *));
}

static void link_to_parent(void *kinds)
{
    struct object *parent = picked((uintptr_t)kinds);
    new_model.parent = parent->kind ? parent : NULL;
    new_model.context = parent->context;
}

void *found(enum kind kind, enum kind parent)
{
    on_success(link_to_parent, (void *)(uintptr_t)parent);
    new_model.borrowed = true;
    return made(kind);
}

void say_handle(const void *value, enum kind kinds)
{
    const struct object *object = object_find(value, kinds);
    say("%s", object ? object->name : value ? "other" : "NULL");
}

struct handle_result {
    enum kind kinds;
    void **room;
};

static void show_handle(void *data)
{
    const struct handle_result *result = data;
    say_handle(*result->room, result->kinds);
}

void *out_handle(enum kind kinds)
{
    struct handle_result *result = scratch(sizeof *result);
    *result = (struct handle_result){kinds, output(HIDDEN, sizeof(void *))};
    if (result->room)
        on_success(show_handle, result);
    return result->room;
}

bool context_is_usable(void)
{
    unsigned long long id;
    return cuCtxGetId(NULL, &id) == CUDA_SUCCESS;
}

void contexts_report(void)
{
    CUcontext stack[64];
    size_t depth = 0;
    while (depth < COUNT_OF(stack) && cuCtxPopCurrent(&stack[depth]) == CUDA_SUCCESS)
        depth++;
    if (depth != 1)
        say("contexts:%zu", depth);
    while (depth--)
        MUST(cuCtxPushCurrent(stack[depth]));
}

void objects_forget_context(CUcontext context)
{
    for (struct object *each = NULL; (each = object_after(each, ~0));)
        if (each->context == context || each->kind & (GRAPH | EXECUTABLE))
            object_forget(each);
    /* These are only given up, and may well outlive the context. */
    for (enum kind kind = EXECUTABLE; kind <= GRAPH; kind *= 2)
        kinds_known[index_of(kind)].ended = NULL;
}

void objects_start_step(void)
{
    pick_count = 0;
    blank = new_model = (struct object){0};
}

void objects_destroy_all(void)
{
    MUST(cudaSetDevice(0));
    for (unsigned i = 0; i < KIND_COUNT; i++) {
        for (struct object *each; (each = object_after(NULL, 1U << i));) {
            if (kinds_known[i].destroy && !each->borrowed)
                must(kinds_known[i].destroy(each), each->name);
            object_forget(each);
        }
        kinds_known[i].made = 0;
        kinds_known[i].ended = NULL;
    }
}
