/*
 * The link between one guest process and its worker: a region of memory and a unix socket.
 *
 * The region starts zeroed, and holds three rings and then the arena (the bulk area and the pinned
 * heap). The socket closes when the peer is gone, and a byte on it is one kind of doorbell.
 * A channel owns its descriptors and its mapping of the rings.
 */
#pragma once

#include "base/error.h"
#include "channel/backoff.h"
#include "channel/region.h"
#include "channel/ring.h"

enum channel_flag {
    /* The peer cannot ring a doorbell, so waiting is done in naps. */
    CHANNEL_POLLED = 1 << 0,
    /* The two sides do not see the same arena, so all bytes travel in the rings. */
    CHANNEL_PRIVATE_ARENA = 1 << 1,
    /* The arena is slow for the guest's processor, so pinned memory stays in ordinary RAM. */
    CHANNEL_SLOW_ARENA = 1 << 2,
    /* The arena goes on past the region, with memory that is borrowed as needed; see loan.h. */
    CHANNEL_LOANS = 1 << 3,
};

enum {
    MOST_LOANS = 512
};

#define CHANNEL_PAGE (4 * KIB)
#define CHANNEL_ARENA_OFFSET (2 * MIB)
#define CHANNEL_LARGEST_BULK_AREA (16 * MIB)
#define CHANNEL_SMALLEST_REGION (4 * MIB)
/* Bounds a process's shared pinned memory, and costs only the pages that are used. */
#define CHANNEL_SPARSE_REGION (64 * GIB)

/*
 * What a worker may hold of a program's commands beyond its tenant's bounds: enough for the guest
 * to hear that it must wait. Each command counts for its bytes, and so many more.
 */
#define HELD_ALLOWANCE MIB
#define HELD_COMMAND_COST 112

struct channel {
    struct ring commands; /* to the worker's dispatcher */
    struct ring replies;  /* to the guest */
    struct ring urgent;   /* to a stream that waits for the guest, past any queued commands */
    struct region region;
    void *mapping;
    int socket;
    unsigned flags;
    bool may_spin;
    void (*say_host_is_silent)(void); /* set by a guest process, and NULL elsewhere */
    _Atomic uint32_t said_silence;    /* the last one that it was called for */
};

/* Takes over the socket and the region's descriptor, on failure too. */
bool channel_open(struct channel *channel, int socket, struct region region, unsigned flags,
                  struct error *error);
void channel_close(struct channel *channel);

uint64_t channel_arena_size(const struct channel *channel);

/* The part of the arena that lies in the region. */
uint64_t channel_own_arena_size(const struct channel *channel);

/* With CHANNEL_LOANS, the rest is MOST_LOANS places of this size. */
uint64_t loan_size(uint64_t region_size);

/* The arena's first part, through which pageable memory is copied. The pinned heap follows. */
uint64_t channel_bulk_size(const struct channel *channel);

/* Maps the arena at exactly this address, if it is free. The caller unmaps it. */
bool channel_map_arena(const struct channel *channel, uint64_t address, int access);

/*
 * For an agent, with the region and the socket of a channel that it has granted: says whether the
 * host is silent now. It costs a few system calls, so call it when that changes.
 */
void channel_mark_silence(const struct region *region, int socket, bool silent);

/* For an agent that is about to close a program's socket: why, as a clause with no full stop. */
void channel_leave_cause(const struct region *region, const char *cause);

/* Once the socket has closed: the agent's cause. False if it left none. */
bool channel_read_cause(const struct channel *channel, struct error *cause);

/* Whether the host is marked as silent, and say_host_is_silent has not been called for it yet. */
bool channel_has_new_silence(const struct channel *channel);

/* For a call that is about to wait: calls say_host_is_silent, once in each silence. */
void channel_mention_silence(struct channel *channel);

/* Publishes what was written to a ring, and wakes its consumer if need be. */
void channel_flush(struct channel *channel, struct ring *ring);

/* One round of a consumer's spinning. False when it should sleep instead. */
bool channel_spin(const struct channel *channel, const struct ring *ring, struct backoff *backoff);

/* Whether the ring's producer last ran on this thread's core, so that spinning only delays it. */
bool channel_shares_core(const struct channel *channel, const struct ring *ring);

/* Writes all of the bytes, waiting for room. False if the peer is gone. */
bool channel_write(struct channel *channel, struct ring *ring, const void *data, size_t size);

/*
 * Sleeps until the ring may have bytes, or other_fd (-1 for none) is readable. One thread at a time
 * may sleep on a channel that is not polled. False if the peer is gone.
 */
bool channel_sleep(struct channel *channel, struct ring *ring, const struct backoff *backoff,
                   int other_fd);

/* Sleeps briefly, without the doorbell, from any thread. False if the peer is gone. */
bool channel_nap(const struct channel *channel, const struct backoff *backoff);

/* One round of waiting without the doorbell: a spin or a nap. False if the peer is gone. */
bool channel_pause(const struct channel *channel, struct backoff *backoff);
