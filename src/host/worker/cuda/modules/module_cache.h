/*
 * The images that a tenant's guests have sent, in its own folder, each named by its digest.
 * Whatever goes wrong is logged, and only means that the guest sends the image. Safe from any
 * thread.
 */
#pragma once

#include "base/buffer.h"
#include "protocol/terms.h"

/* On a hit the empty buffer gets the image, checked against the digest. */
enum recall_outcome module_cache_read(const uint8_t digest[DIGEST_SIZE], struct buffer *image);

/* Keeps the image if it has that digest, in place of those that were used longest ago. */
void module_cache_write(const uint8_t digest[DIGEST_SIZE], const void *image, uint64_t size);
