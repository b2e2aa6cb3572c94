/*
 * One end of a single-producer, single-consumer byte queue in shared memory.
 *
 * Shared words see only plain loads and stores, because locked instructions are slow or illegal on
 * uncached device memory. The peer may write anything there: that garbles the bytes, but never
 * moves an access outside the ring. The caller owns the memory.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "base/util.h"

enum doorbell {
    DOORBELL_SOCKET, /* a byte on the channel's socket */
    DOORBELL_FUTEX,  /* a wake-up on the ring's head */
};

/* Two cache lines apart, as processors fetch them in pairs. All zero is an empty ring. */
struct ring_shared {
    _Alignas(128) _Atomic uint32_t head;   /* bytes ever written */
    _Atomic uint32_t core;                 /* where the producer last ran, from 1; 0 if unknown */
    _Alignas(128) _Atomic uint32_t tail;   /* bytes ever read */
    _Alignas(128) _Atomic uint32_t sleeps; /* odd while the consumer sleeps */
    _Atomic uint32_t doorbell;             /* the one that it then listens for */
};

struct ring {
    struct ring_shared *shared;
    uint8_t *data;
    uint32_t size;     /* a power of two */
    uint32_t position; /* this end's head or tail */
    uint32_t peer;     /* the producer's last sight of the tail */
    uint32_t sleep;    /* the consumer's count, or the last one that the producer answered */
};

/* Producer: how many bytes would fit now. */
size_t ring_writable(struct ring *ring);

/* Producer: copies as much as fits. The consumer sees it after ring_publish. */
size_t ring_write(struct ring *ring, const void *data, size_t size);
void ring_publish(struct ring *ring);

/* Producer, after publishing: true once for each time that the consumer has gone to sleep. */
bool ring_needs_doorbell(struct ring *ring);
enum doorbell ring_doorbell(const struct ring *ring);

/* Producer: a hint. */
bool ring_consumer_sleeps(const struct ring *ring);

/* Consumer: takes as much as is there. */
size_t ring_readable(const struct ring *ring);
size_t ring_read(struct ring *ring, void *data, size_t size);

/* Consumer: asks for the doorbell, and says whether the ring is still empty. */
bool ring_begin_sleep(struct ring *ring, enum doorbell doorbell);
void ring_end_sleep(struct ring *ring);
