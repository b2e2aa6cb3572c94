/* What the host's status for a queued call rests on, besides its descriptors' values. */
#pragma once

#include <cudnn.h>

#include "base/hash.h"
#include "base/util.h"
#include "guest/accepted.h"
#include "guest/extension.h"

/* Of the call's name, the handle's device, those values, and the operands' alignments. */
static inline uint64_t circumstances_hash(const char *call, cudnnHandle_t handle,
                                          const void *values, size_t size,
                                          const void *const *operands, size_t count)
{
    const struct device_info *device = extension()->device_of(handle);
    uint64_t parts[] = {hash_text(call), hash_bytes(values, size),
                        device ? device->host_ordinal : 0, 0};
    for (size_t i = 0; i < count; i++)
        parts[3] = parts[3] * 11 + (operands[i] ? __builtin_ffsll((intptr_t)operands[i] | 256) : 0);
    return hash_bytes(parts, sizeof parts);
}

/* The values are a structure with no padding. */
#define CIRCUMSTANCES(handle, values, ...)                                                         \
    circumstances_hash(__func__, handle, &(values), sizeof(values), (const void *[]){__VA_ARGS__}, \
                       COUNT_OF(((const void *[]){__VA_ARGS__})))

/* Passes the call's status through. */
static inline cudnnStatus_t circumstances_note(uint64_t hash, cudnnStatus_t status)
{
    if (!status && !accepted_before(hash))
        accepted_note(hash);
    return status;
}
