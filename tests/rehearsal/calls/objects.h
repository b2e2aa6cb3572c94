/* The live objects that calls have made, and the arguments that name them. */
#pragma once

#include "arguments.h"

/* Bits, so that an argument can take several. They end in this order when a sequence does. */
enum kind {
    BLAS = 1 << 0,
    EXECUTABLE = 1 << 1,
    NODE = 1 << 2,
    GRAPH = 1 << 3,
    EVENT = 1 << 4,
    STREAM = 1 << 5,
    VARIABLE = 1 << 6,
    FUNCTION = 1 << 7,
    KERNEL_HANDLE = 1 << 8,
    MODULE = 1 << 9,
    LIBRARY = 1 << 10,
    DEVICE = 1 << 11,
    POOLED = 1 << 12,
    MANAGED = 1 << 13,
    PINNED = 1 << 14,
    REGISTERED = 1 << 15,
    PAGEABLE = 1 << 16,
    MAPPED = 1 << 17,
    PHYSICAL = 1 << 18,
    RESERVATION = 1 << 19,
    POOL = 1 << 20,
    CONTEXT = 1 << 21,
    GENERATOR = 1 << 29,
    DISTRIBUTION = 1 << 30,

    ON_DEVICE = VARIABLE | DEVICE | POOLED | MANAGED | MAPPED,
    ON_HOST = PINNED | REGISTERED | PAGEABLE,
    MEMORY = ON_DEVICE | ON_HOST,
};

struct object {
    enum kind kind; /* 0 in a free place */
    bool held;      /* a graph may use it, so it lasts as long as the sequence */
    bool borrowed;  /* the program did not make it, and cannot end it */
    char name[24];
    void *value;
    size_t size;
    CUcontext context;     /* which takes it along when it ends; may be NULL */
    struct object *parent; /* likewise */
    int64_t detail;        /* for its family's own use */
};

/* Tells how objects of a kind are named, and ended. NULL if they end with something else. */
void kind_describe(enum kind kind, const char *name, int (*destroy)(const struct object *));
#define KIND(kind, name, destroy)                                  \
    __attribute__((constructor)) static void describe_##kind(void) \
    {                                                              \
        kind_describe(kind, name, destroy);                        \
    }                                                              \
    struct object

/* Walks over the live ones, starting from NULL. */
struct object *object_after(const struct object *previous, enum kind kinds);
struct object *object_find(const void *value, enum kind kinds);
struct object *object_add(struct object model);
void object_forget(struct object *object);

/* A random live object that the test accepts, which may be NULL, or else NULL. Nothing is said. */
struct object *object_draw(enum kind kinds, bool (*accepts)(const struct object *));

/* The same as an argument. With none to be had, the step is dropped, and this is a blank. */
struct object *pick(enum kind kinds, bool (*accepts)(const struct object *));

/* The last of these kinds that the step has picked, or a blank. */
struct object *picked(enum kind kinds);

/* A live object's handle. What is wrong with it is that it is NULL, or has ended. */
void *handle(enum kind kind);

/* The same for a call that ends the object. */
void *ending(enum kind kinds);

/* Room for a new object's handle. Later arguments may fill in the model. */
void *made(enum kind kind);
struct object *model(void);

/* The same for a handle that is the first member of a struct of this size. */
void *made_in(enum kind kind, size_t size);

/* The same for one that belongs to the parent, and that the program may have seen before. */
void *found(enum kind kind, enum kind parent);

/* Room for a handle that is shown by its object's name. */
void *out_handle(enum kind kinds);
void say_handle(const void *value, enum kind kinds);

/* Marks what the step has picked as held. */
void hold_picked(void);

/* False while this thread has no context, or one that has ended. */
bool context_is_usable(void);

/* Says how deep this thread's stack of contexts is, unless it holds just one. */
void contexts_report(void);

void objects_forget_context(CUcontext context);
void objects_start_step(void);
void objects_destroy_all(void);
