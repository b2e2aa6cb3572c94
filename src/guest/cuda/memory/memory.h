/* The map of what each pointer is, so that a bad copy is refused at the call. It owns its spans. */
#pragma once

#include "base/range_map.h"
#include "base/rows.h"
#include "guest/core/context.h"

enum span_kind {
    SPAN_ALLOCATION,
    SPAN_RESERVATION,
    SPAN_VARIABLE, /* a module's, wherever the host's driver put it */
};

/* What pointer.c keeps with each allocation. All zero in a new one. */
struct buffer_traits {
    uint64_t id; /* given when it is first asked for */
    bool always_synchronizes;
};

struct span {
    struct range range;
    enum span_kind kind;
    struct context *context; /* NULL for a reservation, and for a pool's memory */
    struct piece *piece;     /* only of a pool's memory */
    struct list link;        /* a variable's, in its module */
    struct buffer_traits traits;
};

enum space {
    SPACE_INVALID,
    SPACE_DEVICE,
    SPACE_SHARED,  /* pinned in the arena, where the device reaches it */
    SPACE_PRIVATE, /* pinned as far as the program knows, but out of the worker's sight */
    SPACE_PAGEABLE,
};

/* What a range is, given what the program says that it is. */
enum space memory_classify(uint64_t address, uint64_t size, CUmemorytype claimed);

/* The same for a fill of rows whose width counts elements. Afterwards it counts bytes. */
enum space memory_classify_fill(struct rows *rows, uint32_t element_size);

/* Unlike an allocation, a module's variable is filled and measured only in its own context. */
bool memory_is_foreign_variable(uint64_t address, const struct context *context);

struct pointer_facts {
    CUmemorytype type;
    bool is_managed;
    const struct context *context;
    CUdevice device;
    uint64_t start, size;
    uint64_t on_device, on_host; /* the same byte as each side names it, or 0 */
    const void *pool;
    struct buffer_traits *traits;
    bool is_read_only; /* for the device */

    /* Only for memory that the program mapped itself. */
    const struct range *mapping;
    uint64_t physical_id;
};

/* False, leaving the facts alone, unless the address is the device's, and has memory. */
bool memory_describe(uint64_t address, struct pointer_facts *facts);

/* Allocates for a span that lacks only its start, and adds it. */
CUresult memory_allocate(struct span *span);

CUresult memory_add_span(struct span span);
struct span *memory_span_around(uint64_t address);
struct span *memory_span_at(uint64_t address, enum span_kind kind);
void memory_remove_span(struct span *span);

/* Takes a list of their spans. */
void memory_forget_variables(struct list *variables);
void memory_forget_context(const struct context *context);
