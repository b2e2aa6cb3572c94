#include "base/visible.h"

#include <stdlib.h>
#include <string.h>

#include "base/uuid.h"

/* A prefix of a UUID will do, if only one device has it. */
static int find_by_uuid(const char *prefix, size_t length, const uint8_t *const uuids[],
                        unsigned device_count)
{
    int found = -1;
    for (unsigned i = 0; i < device_count; i++) {
        if (!uuid_starts_with(uuids[i], prefix, length))
            continue;
        if (found >= 0)
            return -1;
        found = (int)i;
    }
    return found;
}

static int find_device(const char *entry, const uint8_t *const uuids[], unsigned device_count)
{
    if (uuid_has_lead(entry))
        return find_by_uuid(entry, strcspn(entry, ", "), uuids, device_count);
    char *end;
    long index = strtol(entry, &end, 10);
    return end != entry && index >= 0 && index < device_count ? (int)index : -1;
}

int visible_devices(const char *setting, const uint8_t *const uuids[], unsigned device_count,
                    uint32_t ordinals[])
{
    int count = 0;
    for (; !setting && count < (int)device_count; count++)
        ordinals[count] = count;

    uint64_t chosen = 0;
    for (const char *entry = setting; entry; entry = strchr(entry, ',')) {
        entry += count > 0;
        int ordinal = find_device(entry + strspn(entry, " "), uuids, device_count);
        if (ordinal < 0)
            break;
        if (chosen >> ordinal & 1)
            return -1;
        chosen |= UINT64_C(1) << ordinal;
        ordinals[count++] = ordinal;
    }
    return count;
}
