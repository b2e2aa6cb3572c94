#include "base/unpack.h"

#include <inttypes.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

bool unpack_is_allowed(const struct fatbin_entry *entry, struct error *error)
{
    uint64_t size = max_u64(entry->unpacked_size, entry->payload_size);
    if (entry->compression == FATBIN_UNKNOWN)
        return fail(error, "the fatbin is compressed with neither zstd nor LZ4. Rebuild the "
                           "program with a newer nvcc, or with \"--no-compress\"");
    return size <= LARGEST_UNPACKED ||
           fail(error,
                "the fatbin unpacks to %" PRIu64 " bytes, and the limit is %" PRIu64
                " GiB. Split the module",
                size, LARGEST_UNPACKED >> 30);
}

/* Returns the size, or a negative number if the bytes are damaged or there are too many. */
static int64_t expand(const struct fatbin_entry *entry, void *target)
{
    if (entry->compression == FATBIN_ZSTD) {
        size_t size =
            ZSTD_decompress(target, entry->unpacked_size, entry->payload, entry->payload_size);
        return ZSTD_isError(size) ? -1 : (int64_t)size;
    }
    if (entry->compression == FATBIN_LZ4)
        return LZ4_decompress_safe((const char *)entry->payload, target, (int)entry->payload_size,
                                   (int)entry->unpacked_size);
    memcpy(target, entry->payload, entry->payload_size);
    return (int64_t)entry->payload_size;
}

enum unpack_result unpack_entry(const struct fatbin_entry *entry, struct buffer *contents,
                                struct error *error)
{
    if (!unpack_is_allowed(entry, error))
        return UNPACK_REFUSED;
    uint8_t *data = malloc(entry->unpacked_size + 1);
    if (!data) {
        fail(error, "the host has no memory left to unpack the fatbin");
        return UNPACK_NO_MEMORY;
    }
    int64_t size = expand(entry, data);
    if (size < 0) {
        free(data);
        fail(error,
             "the fatbin's compressed code is damaged, or unpacks to more than the %" PRIu64
             " bytes that it states",
             entry->unpacked_size);
        return UNPACK_REFUSED;
    }
    data[size] = '\0';
    *contents = (struct buffer){data, (size_t)size, entry->unpacked_size + 1};
    return UNPACK_DONE;
}
