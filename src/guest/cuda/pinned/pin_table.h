/* The table of host memory that CUDA knows, for the files that fill it. It owns its pins. */
#pragma once

#include "base/buffer.h"
#include "guest/cuda/memory/pointer_facts.h"

enum pin_kind {
    PIN_SHARED = 1 << 0,
    PIN_PRIVATE = 1 << 1,
    PIN_REGISTERED = 1 << 2,
    PIN_MANAGED = 1 << 3,
    PIN_ALIAS = 1 << 4, /* registered memory, by the address at which kernels reach it */
};

struct pin {
    struct range range;
    uint64_t size; /* as the program asked for it; the range of an allocation is whole pages */
    struct context *context;
    enum pin_kind kind;
    unsigned flags;
    bool is_read_only;
    struct buffer_traits traits;
    struct block *block;  /* of shared and managed memory */
    struct pin *twin;     /* registered memory's alias, and the other way round */
    struct remap *remap;  /* of an alias */
    const char *obstacle; /* why a private one is not shared */
};

/* Makes the checks of a call that pins. The pin has no address, and is in no table. */
CUresult pin_create(enum pin_kind kind, uint64_t size, unsigned flags, struct pin **pin);
void pin_add(struct pin *pin);
void pin_remove(struct pin *pin);

/* The lowest that overlaps the range, or NULL. */
struct pin *pin_find(uint64_t address, uint64_t size);

/* NULL too if its context is closing, which sees to it. */
struct pin *pin_starting_at(uint64_t address, unsigned kinds);

/* Finds the pin that starts there, once the work that may use it is done. */
CUresult pin_find_idle(const void *pointer, unsigned kinds, CUresult if_unknown, struct pin **pin);

/* The first of these kinds that ends after the address, in the context if one is given. */
struct pin *pin_next(const struct context *context, unsigned kinds, uint64_t address);

/* For a range that is not the device's. */
enum space pinned_classify(uint64_t address, uint64_t size);

/* False, leaving the facts alone, unless the address is in pinned or managed memory. */
bool pinned_describe(uint64_t address, struct pointer_facts *facts);

/* For fork.c, under the lock of page_moves.h. */
bool pins_plan_copies(struct buffer *moves, struct error *error);
void pins_forget_all(void);
