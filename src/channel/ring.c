#include "channel/ring.h"

#include <string.h>

static size_t room(const struct ring *ring)
{
    return ring->size - min_u64((uint32_t)(ring->position - ring->peer), ring->size);
}

size_t ring_writable(struct ring *ring)
{
    /* Pairs with the release in ring_read: those bytes have been copied out. */
    ring->peer = atomic_load_explicit(&ring->shared->tail, memory_order_acquire);
    return room(ring);
}

size_t ring_write(struct ring *ring, const void *data, size_t size)
{
    if (room(ring) < size)
        size = min_u64(size, ring_writable(ring));
    if (!size)
        return 0;
    size_t offset = ring->position & (ring->size - 1);
    size_t first = min_u64(size, ring->size - offset);
    memcpy(ring->data + offset, data, first);
    if (first < size)
        memcpy(ring->data, (const uint8_t *)data + first, size - first);
    ring->position += size;
    return size;
}

void ring_publish(struct ring *ring)
{
    /* Pairs with the acquire in ring_readable. */
    atomic_store_explicit(&ring->shared->head, ring->position, memory_order_release);
}

bool ring_needs_doorbell(struct ring *ring)
{
    /* Pairs with the fence in ring_begin_sleep: it sees our head, or we see its flag. */
    atomic_thread_fence(memory_order_seq_cst);
    uint32_t sleeps = atomic_load_explicit(&ring->shared->sleeps, memory_order_acquire);
    if (!(sleeps & 1) || sleeps == ring->sleep)
        return false;
    ring->sleep = sleeps;
    return true;
}

enum doorbell ring_doorbell(const struct ring *ring)
{
    return atomic_load_explicit(&ring->shared->doorbell, memory_order_relaxed);
}

bool ring_consumer_sleeps(const struct ring *ring)
{
    return atomic_load_explicit(&ring->shared->sleeps, memory_order_relaxed) & 1;
}

size_t ring_readable(const struct ring *ring)
{
    /* Pairs with the release in ring_publish. */
    uint32_t head = atomic_load_explicit(&ring->shared->head, memory_order_acquire);
    return min_u64((uint32_t)(head - ring->position), ring->size);
}

size_t ring_read(struct ring *ring, void *data, size_t size)
{
    size = min_u64(size, ring_readable(ring));
    if (!size)
        return 0;
    size_t offset = ring->position & (ring->size - 1);
    size_t first = min_u64(size, ring->size - offset);
    memcpy(data, ring->data + offset, first);
    if (first < size)
        memcpy((uint8_t *)data + first, ring->data, size - first);
    ring->position += size;
    /* Pairs with the acquire in ring_writable. */
    atomic_store_explicit(&ring->shared->tail, ring->position, memory_order_release);
    return size;
}

bool ring_begin_sleep(struct ring *ring, enum doorbell doorbell)
{
    atomic_store_explicit(&ring->shared->doorbell, doorbell, memory_order_relaxed);
    /* Pairs with the acquire in ring_needs_doorbell, after which the choice is read. */
    atomic_store_explicit(&ring->shared->sleeps, ++ring->sleep, memory_order_release);
    /* Pairs with the fence in ring_needs_doorbell. */
    atomic_thread_fence(memory_order_seq_cst);
    return !ring_readable(ring);
}

void ring_end_sleep(struct ring *ring)
{
    atomic_store_explicit(&ring->shared->sleeps, ++ring->sleep, memory_order_relaxed);
}
