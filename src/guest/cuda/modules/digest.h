/*
 * BLAKE2b-512 (RFC 7693), by which the host's cache knows a module. It is here because guest
 * libraries link only libc. Nothing is trusted to it: the worker checks with OpenSSL's.
 */
#pragma once

#include <stddef.h>

#include "protocol/terms.h"

/* Of a head, which is at most 128 bytes, and the body that follows it. */
void digest_of(const void *head, size_t head_size, const void *body, size_t body_size,
               uint8_t digest[DIGEST_SIZE]);
