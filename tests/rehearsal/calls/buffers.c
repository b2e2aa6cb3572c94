#include "buffers.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "streams.h"

enum {
    PAGEABLE_SIZE = 128 * KIB,
    /* Behind a pageable buffer, where an overrun that nobody detects does no harm. */
    SLACK = 4 * MIB,
};

static struct {
    const struct object *buffers[8];
    size_t count, room;
    bool is_detected;
} places;

static int unmap(const struct object *buffer)
{
    return munmap(buffer->value, buffer->size + SLACK);
}

KIND(PAGEABLE, "pageable", unmap);

void buffers_start_sequence(void)
{
    for (int i = 0; i < 3; i++) {
        void *memory = mmap(NULL, PAGEABLE_SIZE + SLACK, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MUST(memory == MAP_FAILED);
        buffer_fill(
            object_add((struct object){.kind = PAGEABLE, .value = memory, .size = PAGEABLE_SIZE}));
    }
}

void buffers_start_step(void)
{
    places.count = 0;
    places.room = SIZE_MAX;
    places.is_detected = false;
}

size_t new_size(void)
{
    return model()->size = value(GOOD(1, 24, 1000, 4096, 4100, 70000, 131072),
                                 BAD(0, HUGE_SIZE, WRAPPING_SIZE));
}

/* In a stream of its own, which no capture concerns. */
void buffer_transfer(void *to, const void *from, size_t size)
{
    CUstream stream;
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, size, stream));
    MUST(cuStreamSynchronize(stream));
    MUST(cuStreamDestroy(stream));
}

static bool host_reaches(const struct object *buffer)
{
    return buffer->kind & (ON_HOST | MANAGED);
}

void buffer_fill(const struct object *buffer)
{
    if (!host_reaches(buffer) && !context_is_usable())
        MUST(cudaSetDevice(0));
    uint8_t *bytes = host_reaches(buffer) ? buffer->value : malloc(buffer->size);
    MUST(!bytes);
    uint64_t salt = hash_text(buffer->name);
    for (size_t i = 0; i < buffer->size; i++)
        bytes[i] = (i + salt) * 0x9e3779b1 >> 13;
    if (host_reaches(buffer))
        return;
    buffer_transfer(buffer->value, bytes, buffer->size);
    free(bytes);
}

void buffer_show(const struct object *buffer)
{
    if (!host_reaches(buffer) && !context_is_usable())
        return;
    void *copy = host_reaches(buffer) ? NULL : malloc(buffer->size);
    if (copy)
        buffer_transfer(copy, buffer->value, buffer->size);
    say("%s:%08x", buffer->name, (uint32_t)hash_bytes(copy ? copy : buffer->value, buffer->size));
    free(copy);
}

static bool is_apart(const struct object *buffer)
{
    for (size_t i = 0; i < places.count; i++) {
        const struct object *other = places.buffers[i];
        if (other == buffer || other->parent == buffer || other == buffer->parent)
            return false;
    }
    return true;
}

void limit_room(size_t size)
{
    places.is_detected |= size <= places.room;
    places.room = min_u64(places.room, size);
}

void *source(enum kind kinds)
{
    MUST(places.count == COUNT_OF(places.buffers));
    unsigned way = wrong(2);
    if (way == 1) {
        say("NULL");
        static const struct object nothing = {.kind = DEVICE};
        places.buffers[places.count++] = &nothing;
        limit_room(4 * KIB);
        return NULL;
    }
    const struct object *buffer = pick(way && kinds != MEMORY ? MEMORY & ~kinds : kinds, is_apart);
    size_t offset = one_in(2) ? 0 : below(buffer->size) & ~(size_t)3;
    if (offset)
        say("+%zu", offset);
    places.buffers[places.count++] = buffer;
    if (buffer->size - offset < places.room) {
        places.room = buffer->size - offset;
        places.is_detected = buffer->kind != PAGEABLE;
    }
    uses_default_stream();
    return (char *)buffer->value + offset;
}

static void show(void *buffer)
{
    buffer_show(buffer);
}

void *target(enum kind kinds)
{
    void *place = source(kinds);
    if (place)
        on_success(show, picked(MEMORY));
    return place;
}

enum kind place_kind(size_t index)
{
    return places.buffers[index]->kind;
}

size_t room(void)
{
    return places.room;
}

bool overrun_is_detected(void)
{
    return places.is_detected;
}

size_t length(size_t element_size)
{
    int64_t most = places.room / element_size;
    if (!most)
        drop_step();
    struct choices good = GOOD(most, 1 + below(most), 1 + below(min_u64(most, 300)));
    int64_t drawn =
        value(good, places.is_detected ? BAD(0, most + 1, HUGE_SIZE, WRAPPING_SIZE) : BAD(0));
    /* NVIDIA's check of the range wraps round too, and the GPU then faults. */
    if (drawn == WRAPPING_SIZE)
        undefined();
    return drawn;
}
