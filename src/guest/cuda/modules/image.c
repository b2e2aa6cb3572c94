#include "guest/cuda/modules/image.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/fatbin.h"
#include "generated/remote.h"
#include "guest/core/report.h"
#include "guest/core/session.h"
#include "guest/cuda/modules/digest.h"

static CUresult send_bytes(const void *data, uint64_t size, uint64_t offset)
{
    CUresult status = CUDA_SUCCESS;
    for (uint64_t done = 0; done < size && status == CUDA_SUCCESS; done += LARGEST_PIECE) {
        struct bytes piece = {(const uint8_t *)data + done, min_u64(size - done, LARGEST_PIECE)};
        status = remote_module_append(&(struct module_append_request){offset + done, piece});
    }
    return status;
}

/* Through fast shared memory, sending an image costs less than hashing it. */
static bool is_cached_on_host(struct bytes head, struct bytes body)
{
    static bool host_has_no_cache;
    if (host_has_no_cache || !shortcut_is_on(SHORTCUT_MODULE_CACHE) ||
        !(session.channel.flags & (CHANNEL_PRIVATE_ARENA | CHANNEL_SLOW_ARENA)) ||
        body.size < SMALLEST_CACHED_IMAGE)
        return false;
    struct module_recall_request request;
    struct module_recall_reply reply;
    digest_of(head.data, head.size, body.data, body.size, request.digest);
    if (remote_module_recall(&request, &reply) != CUDA_SUCCESS)
        return false;
    host_has_no_cache = reply.outcome == RECALL_NO_CACHE;
    return reply.outcome == RECALL_HIT;
}

static CUresult deliver(struct bytes head, struct bytes body)
{
    if (body.size > LARGEST_IMAGE - head.size) {
        report("a module is over the limit of %lu MiB. Split it.", LARGEST_IMAGE / MIB);
        return CUDA_ERROR_INVALID_IMAGE;
    }
    if (is_cached_on_host(head, body))
        return CUDA_SUCCESS;
    CUresult status = send_bytes(head.data, head.size, 0);
    return status == CUDA_SUCCESS ? send_bytes(body.data, body.size, head.size) : status;
}

/* Only the entry that the device will run travels, and it stays compressed. */
static CUresult send_fatbin(const void *image, uint64_t limit, const struct device_info *device)
{
    unsigned arch = device->attributes[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] * 10 +
                    device->attributes[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR];
    struct fatbin_entry entry;
    struct error error;
    enum fatbin_result result =
        fatbin_choose(image, limit, arch, session.host.image_kinds, &entry, &error);
    if (result != FATBIN_FOUND) {
        report("cannot load a module on %s: %s.", device->name, error.text);
        return result == FATBIN_NO_IMAGE ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_ERROR_INVALID_IMAGE;
    }
    uint8_t header[FATBIN_HEADER_SIZE];
    fatbin_wrap(&entry, header);
    return deliver((struct bytes){header, sizeof header}, (struct bytes){entry.start, entry.size});
}

/* A wrapper holds a pointer, so it counts only in memory that the program itself hands over. */
static const void *unwrap(const void *image, uint64_t limit)
{
    return limit == IMAGE_UNBOUNDED && fatbin_is_wrapper(image)
               ? ((const struct fatbin_wrapper *)image)->fatbin
               : image;
}

static uint64_t plain_size(const void *image, uint64_t limit)
{
    return cubin_is(image) ? cubin_size(image, limit) : strlen(image);
}

CUresult image_send(const void *image, uint64_t limit, const struct device_info *device)
{
    image = unwrap(image, limit);
    if (fatbin_is(image))
        return send_fatbin(image, limit, device);
    uint64_t size = plain_size(image, limit);
    return size ? deliver((struct bytes){"", 0}, (struct bytes){image, size})
                : CUDA_ERROR_INVALID_IMAGE;
}

CUresult image_copy(const void *image, struct buffer *copy)
{
    image = unwrap(image, IMAGE_UNBOUNDED);
    uint64_t size = fatbin_is(image) ? fatbin_size(image) : plain_size(image, IMAGE_UNBOUNDED);
    if (!size || size > IMAGE_UNBOUNDED)
        return CUDA_ERROR_INVALID_IMAGE;
    return buffer_reserve(copy, size + 1) && buffer_append(copy, image, size) &&
                   buffer_append(copy, "", 1)
               ? CUDA_SUCCESS
               : CUDA_ERROR_OUT_OF_MEMORY;
}

static bool read_file(int fd, struct buffer *file)
{
    for (;;) {
        if (file->size > LARGEST_IMAGE || !buffer_reserve(file, file->size + MIB))
            return false;
        ssize_t got = read(fd, file->data + file->size, MIB);
        if (got == 0)
            return buffer_append(file, "", 1);
        if (got < 0 && errno != EINTR)
            return false;
        file->size += got > 0 ? got : 0;
    }
}

CUresult image_read(const char *path, struct buffer *file)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return CUDA_ERROR_FILE_NOT_FOUND;
    bool whole = read_file(fd, file);
    close(fd);
    return whole ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}
