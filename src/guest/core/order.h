/*
 * Knows which queued work a program could still observe, and so which syncs must wait.
 *
 * Every submission takes the next number. A stream notes its latest, its latest observable one, and
 * how far it is settled: done, or ordered before all later work by a barrier in the worker.
 */
#pragma once

#include "guest/core/stream.h"

enum work {
    WORK_OBSERVABLE,
    WORK_HIDDEN, /* a small upload whose bytes were taken at the call */
};

/* Finds the stream, applies the rules of capture, and counts the work. */
CUresult order_submit(CUstream handle, enum work work, struct stream **stream);

/* Whether nothing observable can still run ahead of the stream's next work. */
bool order_is_quiet(const struct stream *stream);

bool order_is_settled(const struct stream *stream, uint64_t place);
void order_settle(struct stream *stream, uint64_t place);

void order_note_wait(struct stream *stream, struct awaited awaited);

/* Whether the stream's next work is known to follow that place in another, which may be gone. */
bool order_follows(const struct stream *stream, const void *leader, uint64_t place);

/* Waits for the uploads whose syncs were elided, and for nothing else. May give up the lock. */
void order_finish_elided(void);

/* These may give up the lock, after which the stream may be gone. */
CUresult order_synchronize(struct stream *stream);
CUresult order_query(struct stream *stream);
