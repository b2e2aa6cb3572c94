/* Unpacks a fatbin's entry. A library of its own, since guests must not need zstd or LZ4. */
#pragma once

#include "base/buffer.h"
#include "base/fatbin.h"

#define LARGEST_UNPACKED GIB

enum unpack_result {
    UNPACK_DONE,
    UNPACK_REFUSED,
    UNPACK_NO_MEMORY,
};

/* Whether the sizes that the entry states are within the limit. It reads none of the payload. */
bool unpack_is_allowed(const struct fatbin_entry *entry, struct error *error);

/*
 * Fills an empty buffer, which the caller then owns, and puts a NUL after its last byte. Never
 * makes more bytes than the entry states.
 */
enum unpack_result unpack_entry(const struct fatbin_entry *entry, struct buffer *contents,
                                struct error *error);
