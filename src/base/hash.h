/* A quick hash of text (FNV-1a), for tables whose keys no adversary picks. */
#pragma once

#include <stdint.h>

static inline uint64_t hash_text(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    return hash;
}
