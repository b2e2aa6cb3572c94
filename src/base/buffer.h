/* A growable run of bytes, which owns its storage. A zeroed buffer is empty. */
#pragma once

#include <stddef.h>

#include "base/util.h"

struct buffer {
    uint8_t *data;
    size_t size, capacity;
};

/* Both leave the buffer as it was when memory runs out. */
bool buffer_reserve(struct buffer *buffer, size_t capacity);
bool buffer_append(struct buffer *buffer, const void *data, size_t size);

void buffer_free(struct buffer *buffer);
