#include "base/visible.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/uuid.h"

/* A prefix of a UUID will do, if only one device has it. */
static int find_by_uuid(const char *prefix, size_t length, const uint8_t *const uuids[],
                        unsigned device_count)
{
    int found = -1;
    for (unsigned i = 0; i < device_count; i++) {
        char uuid[UUID_TEXT_SIZE];
        uuid_format(uuids[i], uuid);
        if (strncasecmp(prefix, uuid, length) != 0)
            continue;
        if (found >= 0)
            return -1;
        found = (int)i;
    }
    return found;
}

static int find_device(const char *entry, const uint8_t *const uuids[], unsigned device_count)
{
    size_t length = strcspn(entry, ", ");
    if (length > strlen("GPU-") && !strncmp(entry, "GPU-", strlen("GPU-")))
        return find_by_uuid(entry, length, uuids, device_count);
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
