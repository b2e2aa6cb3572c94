#include "guest/cuda/modules/image.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/fatbin.h"
#include "generated/remote.h"
#include "guest/core/report.h"
#include "guest/core/session.h"
#include "guest/cuda/modules/digest.h"

enum {
    MOST_IN_FLIGHT = 8
};

#define FRAME_ALLOWANCE (4 * KIB)

static atomic_bool host_has_no_cache;
static unsigned slot_users[IMAGE_SLOTS];

/* A ping follows each piece but the last, as a wait for room in the ring would keep the lock. */
struct upload {
    struct ticket pings[MOST_IN_FLIGHT];
    uint64_t started, finished;
};

static void finish_oldest(struct upload *upload)
{
    session_unlock();
    call_finish_in_pipeline(&upload->pings[upload->finished++ % MOST_IN_FLIGHT]);
    session_lock();
}

static void add_ping(struct upload *upload)
{
    start_ping(&upload->pings[upload->started++ % MOST_IN_FLIGHT], &(struct ping_request){0});
}

/* A quarter of the ring is left to other threads. If they have filled it, it waits for them once.
 */
static void await_room(struct upload *upload, uint64_t size)
{
    struct ring *ring = &session.channel.commands;
    uint64_t wanted = size + ring->size / 4;
    if (upload->finished == upload->started && ring_writable(ring) < wanted)
        add_ping(upload);
    while (upload->finished < upload->started &&
           (upload->started - upload->finished == MOST_IN_FLIGHT || ring_writable(ring) < wanted))
        finish_oldest(upload);
}

static CUresult send_bytes(uint8_t slot, const void *data, uint64_t size, uint64_t offset)
{
    uint64_t limit = min_u64(LARGEST_PIECE, session.channel.commands.size / 4 - FRAME_ALLOWANCE);
    struct upload upload = {0};
    CUresult status = CUDA_SUCCESS;
    for (uint64_t done = 0; done < size && status == CUDA_SUCCESS; done += limit) {
        struct bytes piece = {(const uint8_t *)data + done, min_u64(size - done, limit)};
        await_room(&upload, piece.size);
        status = remote_module_append(&(struct module_append_request){slot, offset + done, piece});
        if (done + piece.size < size)
            add_ping(&upload);
    }
    while (upload.finished < upload.started)
        finish_oldest(&upload);
    return status;
}

static bool is_cached_on_host(const struct image *image)
{
    struct module_recall_request request = {.slot = image->slot};
    struct module_recall_reply reply;
    memcpy(request.digest, image->digest, sizeof request.digest);
    struct claim claim;
    claim_whole(&claim, &host_has_no_cache);
    CUresult status = remote_module_recall(&request, &reply);
    claim_end(&claim);
    if (status != CUDA_SUCCESS)
        return false;
    host_has_no_cache = reply.outcome == RECALL_NO_CACHE;
    return reply.outcome == RECALL_HIT;
}

static void take_slot(struct image *image)
{
    image->slot = 0;
    for (unsigned slot = 1; slot < IMAGE_SLOTS; slot++)
        if (image->head_size + image->body.size <= image_slot_size(slot) &&
            slot_users[slot] <= slot_users[image->slot])
            image->slot = slot;
    slot_users[image->slot]++;
    claim_part(&image->claim, slot_users, image->slot, 1);
}

void image_leave_slot(struct image *image)
{
    claim_end(&image->claim);
    slot_users[image->slot]--;
}

CUresult image_send(struct image *image)
{
    take_slot(image);
    if (image->has_digest && is_cached_on_host(image))
        return CUDA_SUCCESS;
    CUresult status = send_bytes(image->slot, image->head, image->head_size, 0);
    return status == CUDA_SUCCESS
               ? send_bytes(image->slot, image->body.data, image->body.size, image->head_size)
               : status;
}

/* Only the entry that the device will run travels, and it stays compressed. */
static CUresult choose_entry(const void *fatbin, uint64_t limit, const struct device_info *device,
                             struct image *image)
{
    unsigned arch = device->attributes[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] * 10 +
                    device->attributes[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR];
    struct fatbin_entry entry;
    struct error error;
    enum fatbin_result result =
        fatbin_choose(fatbin, limit, arch, session.host.image_kinds, &entry, &error);
    if (result != FATBIN_FOUND) {
        report("cannot load a module on %s: %s.", device->name, error.text);
        return result == FATBIN_NO_IMAGE ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_ERROR_INVALID_IMAGE;
    }
    fatbin_wrap(&entry, image->head);
    image->head_size = sizeof image->head;
    image->body = (struct bytes){entry.start, entry.size};
    return CUDA_SUCCESS;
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

/* Through fast shared memory, sending an image costs less than hashing it. */
static bool is_worth_caching(const struct image *image)
{
    return !host_has_no_cache && shortcut_is_on(SHORTCUT_MODULE_CACHE) &&
           session.channel.flags & (CHANNEL_PRIVATE_ARENA | CHANNEL_SLOW_ARENA) &&
           image->body.size >= SMALLEST_CACHED_IMAGE;
}

static CUresult choose(const void *bytes, uint64_t limit, const struct device_info *device,
                       struct image *image)
{
    CUresult status = CUDA_SUCCESS;
    if (fatbin_is(bytes))
        status = choose_entry(bytes, limit, device, image);
    else
        image->body = (struct bytes){bytes, plain_size(bytes, limit)};
    if (status != CUDA_SUCCESS || !image->body.size)
        return status == CUDA_SUCCESS ? CUDA_ERROR_INVALID_IMAGE : status;
    if (image->body.size > LARGEST_IMAGE - image->head_size) {
        report("a module is over the limit of %lu MiB. Split it.", LARGEST_IMAGE / MIB);
        return CUDA_ERROR_INVALID_IMAGE;
    }
    image->has_digest = is_worth_caching(image);
    if (image->has_digest)
        digest_of(image->head, image->head_size, image->body.data, image->body.size, image->digest);
    return CUDA_SUCCESS;
}

CUresult image_choose(const void *bytes, uint64_t limit, const struct device_info *device,
                      struct image *image)
{
    *image = (struct image){0};
    session_unlock();
    CUresult status = choose(unwrap(bytes, limit), limit, device, image);
    session_lock();
    return status;
}

static CUresult copy_whole(const void *image, struct buffer *copy)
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

CUresult image_copy(const void *image, struct buffer *copy)
{
    session_unlock();
    CUresult status = copy_whole(image, copy);
    session_lock();
    return status;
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

static CUresult read_whole(const char *path, struct buffer *file)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return CUDA_ERROR_FILE_NOT_FOUND;
    bool whole = read_file(fd, file);
    close(fd);
    return whole ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult image_read(const char *path, struct buffer *file)
{
    session_unlock();
    CUresult status = read_whole(path, file);
    session_lock();
    return status;
}
