#include "softgpu/image.h"

#include <elf.h>
#include <inttypes.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/fatbin.h"
#include "softgpu/device.h"

#define UNPACKED_LIMIT GIB

/* Returns the size of the text, or a negative number if the bytes are damaged. */
static int64_t unpack(const struct fatbin_entry *entry, char *text)
{
    if (entry->compression == FATBIN_ZSTD) {
        size_t size =
            ZSTD_decompress(text, entry->unpacked_size, entry->payload, entry->payload_size);
        return ZSTD_isError(size) ? -1 : (int64_t)size;
    }
    if (entry->compression == FATBIN_LZ4)
        return LZ4_decompress_safe((const char *)entry->payload, text, (int)entry->payload_size,
                                   (int)entry->unpacked_size);
    memcpy(text, entry->payload, entry->payload_size);
    return (int64_t)entry->payload_size;
}

static CUresult read_fatbin(const void *image, char **text, struct error *error)
{
    struct fatbin_entry entry;
    enum fatbin_result found =
        fatbin_choose(image, fatbin_size(image), DEVICE_ARCH, IMAGE_PTX, &entry, error);
    if (found != FATBIN_FOUND)
        return found == FATBIN_NO_IMAGE ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_ERROR_INVALID_IMAGE;
    if (max_u64(entry.unpacked_size, entry.payload_size) > UNPACKED_LIMIT) {
        fail(error, "the fatbin claims %" PRIu64 " bytes of PTX, and the limit is 1 GiB",
             entry.unpacked_size);
        return CUDA_ERROR_INVALID_IMAGE;
    }

    *text = malloc(entry.unpacked_size + 1);
    if (!*text) {
        fail(error, "the host has no memory left to unpack the PTX");
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    int64_t size = unpack(&entry, *text);
    if (size < 0) {
        free(*text);
        fail(error, "the fatbin's compressed PTX is damaged");
        return CUDA_ERROR_INVALID_IMAGE;
    }
    (*text)[size] = '\0';
    return CUDA_SUCCESS;
}

CUresult image_read_ptx(const void *image, char **text, struct error *error)
{
    if (fatbin_is(image))
        return read_fatbin(image, text, error);
    if (strncmp(image, ELFMAG, SELFMAG) == 0) {
        fail(error, "the module is a cubin, and this device runs only PTX. Build it with \"-ptx\"");
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    }
    *text = strdup(image);
    if (*text)
        return CUDA_SUCCESS;
    fail(error, "the host has no memory left to copy the PTX");
    return CUDA_ERROR_OUT_OF_MEMORY;
}
