/* The map of what each pointer is, so that a bad copy is refused at the call. It owns its spans. */
#pragma once

#include "base/rows.h"
#include "guest/cuda/memory/pointer_facts.h"

enum span_kind {
    SPAN_ALLOCATION,
    SPAN_RESERVATION,
    SPAN_VARIABLE, /* a module's, wherever the host's driver put it */
};

struct memory_span {
    struct range range;
    enum span_kind kind;
    struct context *context; /* NULL for a reservation, and for a pool's memory */
    struct piece *piece;     /* only of a pool's memory */
    struct list link;        /* a variable's, in its module */
    struct buffer_traits traits;
};

/* What a range is, given what the program says that it is. */
enum space memory_classify(uint64_t address, uint64_t size, CUmemorytype claimed);

/* The same for a fill of rows whose width counts elements. Afterwards it counts bytes. */
enum space memory_classify_fill(struct rows *rows, uint32_t element_size);

/* Unlike an allocation, a module's variable is filled and measured only in its own context. */
bool memory_is_foreign_variable(uint64_t address, const struct context *context);

/* False, leaving the facts alone, unless the address is the device's, and has memory. */
bool memory_describe(uint64_t address, struct pointer_facts *facts);

CUresult memory_add_span(struct memory_span span);
struct memory_span *memory_span_around(uint64_t address);
struct memory_span *memory_span_at(uint64_t address, enum span_kind kind);
void memory_remove_span(struct memory_span *span);

/* Takes a list of their spans. */
void memory_forget_variables(struct list *variables);
