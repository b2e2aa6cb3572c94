#include "softgpu/driver/code/image.h"

#include <elf.h>
#include <string.h>

#include "base/unpack.h"

static CUresult read_fatbin(const void *image, unsigned arch, char **text, struct error *error)
{
    struct fatbin_entry entry;
    enum fatbin_result found =
        fatbin_choose(image, fatbin_size(image), arch, IMAGE_PTX, &entry, error);
    if (found != FATBIN_FOUND)
        return found == FATBIN_NO_IMAGE ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_ERROR_INVALID_IMAGE;
    struct buffer contents;
    enum unpack_result result = unpack_entry(&entry, &contents, error);
    if (result != UNPACK_DONE)
        return result == UNPACK_NO_MEMORY ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_IMAGE;
    *text = (char *)contents.data;
    return CUDA_SUCCESS;
}

CUresult image_read_ptx(const void *image, unsigned arch, char **text, struct error *error)
{
    if (fatbin_is(image))
        return read_fatbin(image, arch, text, error);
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
