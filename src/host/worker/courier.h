/*
 * Carries bytes between the guest and pinned memory here, in stream order. A host function cannot:
 * a driver runs those one at a time, so a program's own would hold up its other streams' copies.
 *
 * A stream stops at a dock: it raises a flag in the dock's memory, and waits for it to fall. One
 * thread watches the flags. It never calls the driver, in which the dispatcher may be stuck.
 */
#pragma once

#include "base/list.h"
#include "host/worker/backend.h"

/* What a dock takes beyond its capacity. */
#define DOCK_OVERHEAD 128

/* One run of a task's bytes. An upload of none has the guest do work on its own memory. */
struct transfer {
    uint32_t task;
    bool is_upload;
    uint64_t offset, size;
};

/* Its owner keeps it in place from dock_open to dock_close. All calls are the dispatcher's. */
struct dock {
    struct list link;
    uint8_t *memory;
    _Atomic uint32_t *flag;
    struct list stops; /* those that are queued and not yet served */
    bool is_replayed;
    struct transfer replayed;
};

/* With a transfer it serves graphs, whose every stop is for that one. Otherwise, one stream. */
CUresult dock_open(struct dock *dock, uint64_t capacity, const struct transfer *replayed);

/* Gives one that serves graphs, and that none uses, another transfer that fits it. */
void dock_replay(struct dock *dock, const struct transfer *replayed);

/* Once the device has finished with it, or has faulted. */
void dock_close(struct dock *dock);

/* Makes the stream wait there until the transfer is made. */
CUresult dock_stop(struct dock *dock, const struct transfer *transfer, CUstream stream);

/* After meter_note_batch, before the launch of a graph that may stop at docks. */
void courier_expect_graph(void);
