/* The ioctls of the control device and of the GPUs' own, which NVIDIA calls escapes. */
#pragma once

#include <stddef.h>

enum {
    ESCAPE_TYPE = 'F'
};

enum status {
    STATUS_OK = 0,
    STATUS_NO_MEMORY = 0x51,
    STATUS_NOT_SUPPORTED = 0x56,
    STATUS_NO_EVENT = 0x59,
};

void escape_answer(int fd, unsigned number, void *request, size_t size);
