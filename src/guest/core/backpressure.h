/*
 * Slows down a program that adds to a stream faster than the worker can pass its work on. Only that
 * stream's callers wait, and without the session's lock.
 */
#pragma once

#include <stdatomic.h>

#include "guest/core/stream.h"

/* How many streams the worker has called full. */
extern atomic_uint full_streams;

/* From the thread that reads the worker's notice. */
void backpressure_note_full(uint32_t stream_id);

/* This thread's call has added work to the stream. */
void backpressure_note_work(const struct stream *stream);

/* At the end of a call, when the lock may be given up. */
void backpressure_await_room(void);
