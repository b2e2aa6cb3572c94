/* A module's image as a program gives it: PTX text, a cubin or a fatbin, with no length. */
#pragma once

#include "base/buffer.h"
#include "guest/extension.h"

/* For an image whose own header is all there is to go by. */
#define IMAGE_UNBOUNDED (16 * LARGEST_IMAGE)

/* Sends what the device needs of it to the worker. The limit is how far it is safe to read. */
CUresult image_send(const void *image, uint64_t limit, const struct device_info *device);

/* These add a NUL to the bytes. The caller frees the buffer, on failure too. */
CUresult image_copy(const void *image, struct buffer *copy);
CUresult image_read(const char *path, struct buffer *file);
