#include "host/worker/cuda/modules/image.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

#include "base/unpack.h"
#include "protocol/terms.h"

static uint64_t loading;

static bool is_fatbin(const struct buffer *image)
{
    return image->size >= sizeof(uint32_t) && fatbin_is(image->data);
}

static bool is_cubin(const struct buffer *image)
{
    return image->size >= SELFMAG && cubin_is(image->data);
}

/* The wrapper that nvcc puts around a fatbin holds a pointer, and must not pass. */
static bool is_text(const struct buffer *image)
{
    return image->size && !memchr(image->data, '\0', image->size) &&
           (image->size < sizeof(uint32_t) || !fatbin_is_wrapper(image->data));
}

static bool cubin_is_whole(const struct buffer *image, struct error *error)
{
    return cubin_size(image->data, image->size) || fail(error, "the cubin is cut short");
}

static bool weigh(const struct buffer *image, uint64_t *weight, struct error *error)
{
    *weight = image->size;
    if (is_cubin(image))
        return cubin_is_whole(image, error);
    if (!is_fatbin(image))
        return is_text(image) || fail(error, "it is neither PTX, a cubin nor a fatbin");
    struct fatbin_entry entry;
    if (!fatbin_sole_entry(image->data, image->size, &entry, error) ||
        !unpack_is_allowed(&entry, error))
        return false;
    *weight = max_u64(image->size, entry.unpacked_size);
    return true;
}

CUresult image_admit(const struct buffer *image, uint64_t *weight, struct error *error)
{
    if (!weigh(image, weight, error))
        return CUDA_ERROR_INVALID_IMAGE;
    if (*weight > MOST_LOADING - loading) {
        fail(error,
             "the program is loading over %" PRIu64 " GiB of modules at once. Load them in turn",
             MOST_LOADING / GIB);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    loading += *weight;
    return CUDA_SUCCESS;
}

void image_retire(uint64_t weight)
{
    loading -= weight;
}

/* Returns what follows the comment or string that starts here, or else the next character. */
static const char *skip(const char *at)
{
    if (at[0] == '/' && at[1] == '/')
        return strchrnul(at, '\n');
    if (at[0] == '/' && at[1] == '*') {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : strchr(at, '\0');
    }
    if (at[0] != '"')
        return at + 1;
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at == '"');
}

static CUresult check_nesting(const char *text, struct error *error)
{
    unsigned depth = 0;
    for (const char *at = text; (at = strpbrk(at, "{}()/\"")); at = skip(at)) {
        if (*at == '{' || *at == '(')
            depth++;
        else if (depth && (*at == '}' || *at == ')'))
            depth--;
        if (depth > DEEPEST_PTX_NESTING) {
            fail(error, "its PTX nests brackets over %d deep, at byte %td. Flatten it",
                 DEEPEST_PTX_NESTING, at - text);
            return CUDA_ERROR_INVALID_PTX;
        }
    }
    return CUDA_SUCCESS;
}

/* The driver gets the fatbin as it came, since the entry's header holds the compiler's options. */
static CUresult inspect_fatbin(const struct buffer *image, struct error *error)
{
    struct fatbin_entry entry;
    struct buffer code;
    enum unpack_result result = fatbin_sole_entry(image->data, image->size, &entry, error)
                                    ? unpack_entry(&entry, &code, error)
                                    : UNPACK_REFUSED;
    if (result != UNPACK_DONE)
        return result == UNPACK_NO_MEMORY ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_IMAGE;
    CUresult status = CUDA_SUCCESS;
    if (entry.kind == IMAGE_PTX)
        status = check_nesting((const char *)code.data, error);
    else if (!cubin_is_whole(&code, error))
        status = CUDA_ERROR_INVALID_IMAGE;
    buffer_free(&code);
    return status;
}

CUresult image_inspect(const struct buffer *image, struct error *error)
{
    if (is_fatbin(image))
        return inspect_fatbin(image, error);
    return is_cubin(image) ? CUDA_SUCCESS : check_nesting((const char *)image->data, error);
}
