/*
 * The elements that a call may touch through one pointer, counted from where it points.
 * Descriptions build these from a call's arguments, whatever their values: a span saturates, and
 * never wraps.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What an integer argument is in a description's expressions, so that a product of two fits. */
typedef __int128 wide;

/* In elements or in bytes: further than any address space goes. */
#define SPAN_LIMIT (INT64_C(1) << 48)

struct span {
    int64_t start, end;
    uint32_t element_size; /* 0 if it is not known */
    bool is_doubtful;      /* a library would probably refuse such arguments */
};

static inline int64_t span_bound(wide value)
{
    return value > SPAN_LIMIT ? SPAN_LIMIT : value < -SPAN_LIMIT ? -SPAN_LIMIT : (int64_t)value;
}

static inline bool span_is_empty(struct span span)
{
    return span.start == span.end;
}

static inline struct span span_of(wide count)
{
    return (struct span){.end = count > 0 ? span_bound(count) : 0, .is_doubtful = count < 0};
}

static inline struct span span_doubted(struct span span, bool is_doubtful)
{
    span.is_doubtful |= is_doubtful;
    return span;
}

/* From the first to the last of this many copies, each a step after the one before. */
static inline struct span span_repeat(struct span span, wide count, wide step)
{
    if (count <= 0 || span_is_empty(span))
        return span_doubted(span_of(count < 0 ? count : 0), span.is_doubtful);
    int64_t reach = span_bound((wide)span_bound(count - 1) * span_bound(step));
    if (reach < 0)
        span.start = span_bound(span.start + reach);
    else
        span.end = span_bound(span.end + reach);
    return span;
}

static inline struct span span_with_size(struct span span, wide element_size)
{
    span.element_size = element_size > 0 && element_size <= UINT32_MAX ? element_size : 0;
    return span_doubted(span, !span.element_size);
}

static inline struct span span_itself(struct span span)
{
    return span;
}

/* A description may give a count in place of a span. */
#define AS_SPAN(value) _Generic((value), struct span : span_itself, default : span_of)(value)

/* The same in bytes. An element of an unknown type is taken to be as large as a number can be. */
static inline struct span span_in_bytes(struct span span)
{
    wide size = span.element_size ? span.element_size : 16;
    return (struct span){span_bound(span.start * size), span_bound(span.end * size), 1, false};
}
