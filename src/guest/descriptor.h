/*
 * A library's objects that live in the guest. Each structure starts with a uint64_t that holds its
 * type's tag, so a handle of another type, or one that was destroyed, is refused.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* No pointer or count looks like one. The letters name the library, and the number the type. */
#define DESCRIPTOR_TAG(a, b, number) \
    (UINT64_C(0xd35c) << 48 | (uint64_t)(a) << 40 | (uint64_t)(b) << 32 | (number))

/* Zeroed but for its tag. NULL if memory has run out. */
static inline void *descriptor_new(uint64_t tag, size_t size)
{
    uint64_t *descriptor = calloc(1, size);
    if (descriptor)
        *descriptor = tag;
    return descriptor;
}

/* NULL unless it has this tag. */
static inline void *descriptor_of(const void *handle, uint64_t tag)
{
    bool is_readable = (uintptr_t)handle >= 4096 && (uintptr_t)handle % sizeof tag == 0;
    return is_readable && *(const uint64_t *)handle == tag ? (void *)handle : NULL;
}

static inline void descriptor_free(void *descriptor)
{
    if (descriptor)
        *(volatile uint64_t *)descriptor = 0;
    free(descriptor);
}
