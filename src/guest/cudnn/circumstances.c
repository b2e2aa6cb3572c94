#include "guest/cudnn/circumstances.h"

#include "base/hash.h"
#include "guest/cudnn/library.h"
#include "guest/extension.h"

enum {
    /* No kernel asks for more. */
    FULL_ALIGNMENT = 256
};

uint64_t circumstances_hash(const char *call, cudnnHandle_t handle, const void *values, size_t size,
                            const void *const *operands, size_t count)
{
    const struct device_info *device = extension()->device_of(handle);
    uint64_t parts[] = {hash_text(call), hash_bytes(values, size),
                        device ? device->host_ordinal : 0, 0};
    /* A digit for each, in base 11. */
    for (size_t i = 0; i < count; i++)
        parts[3] = parts[3] * 11 +
                   (operands[i] ? __builtin_ffsll((intptr_t)operands[i] | FULL_ALIGNMENT) : 0);
    return hash_bytes(parts, sizeof parts);
}

cudnnStatus_t circumstances_note(uint64_t hash, cudnnStatus_t status)
{
    if (status)
        return dnn_refuse(status, NULL);
    if (!accepted_before(hash))
        accepted_note(hash);
    return status;
}
