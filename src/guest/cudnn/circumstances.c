#include "guest/cudnn/circumstances.h"

#include "base/hash.h"
#include "guest/cudnn/library.h"
#include "guest/extension.h"

enum {
    /* No kernel asks for more. */
    FULL_ALIGNMENT = 256
};

/* The high bits, by which a hash is placed, depend on every part. */
static uint64_t mixed(uint64_t hash, uint64_t part)
{
    return (hash ^ part) * UINT64_C(0x9e3779b97f4a7c15);
}

uint64_t circumstances_hash(const char *call, cudnnHandle_t handle, const void *values, size_t size,
                            const void *const *operands, size_t count)
{
    const struct device_info *device = extension()->device_of(handle);
    uint64_t hash = hash_bytes(values, size) ^ hash_text(call);
    hash = mixed(hash, device ? device->host_ordinal : 0);
    for (size_t i = 0; i < count; i++)
        hash =
            mixed(hash, operands[i] ? __builtin_ffsll((intptr_t)operands[i] | FULL_ALIGNMENT) : 0);
    return hash;
}

cudnnStatus_t circumstances_note(uint64_t hash, cudnnStatus_t status)
{
    if (status)
        return dnn_refuse(status, NULL);
    if (!accepted_before(hash))
        accepted_note(hash);
    return status;
}
