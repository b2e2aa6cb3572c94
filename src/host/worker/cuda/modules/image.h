/*
 * What a module must pass before a driver sees it. The driver is given no length, believes every
 * size that an image states, and unpacks and parses it with no limits that we know of.
 */
#pragma once

#include <cuda.h>

#include "base/buffer.h"
#include "base/error.h"

/*
 * The quick checks, for the dispatcher. Gives the size of the image or of its unpacked code,
 * whichever is larger, and counts that as being loaded until it is passed to image_retire.
 */
CUresult image_admit(const struct buffer *image, uint64_t *weight, struct error *error);
void image_retire(uint64_t weight);

/* The slow checks, for any thread, on an admitted image to which a NUL has been appended. */
CUresult image_inspect(const struct buffer *image, struct error *error);
