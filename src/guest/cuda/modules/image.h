/*
 * A module's image as a program gives it: PTX text, a cubin or a fatbin, with no length.
 * An image can be large, so all of these give up the lock.
 */
#pragma once

#include "base/buffer.h"
#include "base/fatbin.h"
#include "guest/core/claims.h"
#include "guest/extension.h"

/* For an image whose own header is all there is to go by. */
#define IMAGE_UNBOUNDED (16 * LARGEST_IMAGE)

/* What one device needs of an image. The body is the program's own bytes. */
struct image {
    uint8_t head[FATBIN_HEADER_SIZE];
    size_t head_size;
    struct bytes body;
    uint8_t slot; /* in which the worker takes it in */
    struct claim claim;
    bool has_digest;
    uint8_t digest[DIGEST_SIZE];
};

/* The limit is how far it is safe to read. */
CUresult image_choose(const void *bytes, uint64_t limit, const struct device_info *device,
                      struct image *image);

/* Its slot stays taken, on failure too, until the command that loads it has been sent. */
CUresult image_send(struct image *image);
void image_leave_slot(struct image *image);

/* These add a NUL to the bytes. The caller frees the buffer, on failure too. */
CUresult image_copy(const void *image, struct buffer *copy);
CUresult image_read(const char *path, struct buffer *file);
