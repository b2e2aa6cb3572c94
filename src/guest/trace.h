/* What an exported function tells the tracer about itself. The tracer keeps none of it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct trace_span {
    uint64_t started;
    uint64_t round_trips;
};

struct trace_argument {
    const char *name; /* NULL ends a list */
    const void *value;
    size_t size;
    int type_class;     /* from __builtin_classify_type, or TRACE_CLASS_TEXT */
    size_t output_size; /* of what it points to, if the call fills that in */
};

enum {
    TRACE_CLASS_POINTER = 5,
    TRACE_CLASS_REAL = 8,
    TRACE_CLASS_STRUCT = 12,
    TRACE_CLASS_UNION = 13,
    TRACE_CLASS_TEXT = 100,
};

/* clang-format off */
#define TRACE_VALUE(x) {#x, &(x), sizeof(x), __builtin_classify_type(x), 0}
#define TRACE_ARRAY(x) {#x, &(x), sizeof(void *), TRACE_CLASS_POINTER, 0}
#define TRACE_TEXT(x) {#x, &(x), sizeof(x), TRACE_CLASS_TEXT, 0}
#define TRACE_OUTPUT(x) {#x, &(x), sizeof(x), TRACE_CLASS_POINTER, sizeof *(x)}
/* clang-format on */
