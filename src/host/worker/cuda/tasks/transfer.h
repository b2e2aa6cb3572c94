/*
 * Carries bytes between the guest and pinned memory here, in stream order. A host function cannot:
 * a driver runs those one at a time, so a program's own would hold up its other streams' copies.
 *
 * A stream raises a flag in a transfer buffer, and waits for it to fall. One thread watches the
 * flags, and fills or empties the buffer. It never calls the driver, in which others may be stuck.
 */
#pragma once

#include "base/list.h"
#include "host/worker/driver/backend.h"

/* What a buffer takes beyond its capacity. */
#define TRANSFER_BUFFER_OVERHEAD 128

/* One run of a task's bytes. An upload of none has the guest do work on its own memory. */
struct transfer {
    uint32_t task;
    bool is_upload;
    uint64_t offset, size;
};

/* Its owner keeps it in place from transfer_buffer_open to transfer_buffer_close. All calls are the
 * dispatcher's. */
struct transfer_buffer {
    struct list link;
    uint8_t *memory;
    _Atomic uint32_t *flag;
    struct list queue; /* those that are queued and not yet served */
    bool is_replayed;
    struct transfer replayed;
};

/* With a transfer it serves graphs, which all wait for that one. Otherwise, one stream. */
CUresult transfer_buffer_open(struct transfer_buffer *buffer, uint64_t capacity,
                              const struct transfer *replayed);

/* Gives one that serves graphs, and that none uses, another transfer that fits it. */
void transfer_buffer_replay(struct transfer_buffer *buffer, const struct transfer *replayed);

/* Once the device has finished with it, or has faulted. */
void transfer_buffer_close(struct transfer_buffer *buffer);

/* Makes the stream wait there until the transfer is made. */
CUresult transfer_queue(struct transfer_buffer *buffer, const struct transfer *transfer,
                        CUstream stream);

/* After meter_note_batch, before the launch of a graph that may wait for transfers. */
void transfers_expect_graph(void);
