/*
 * Slows down a program that adds to a stream faster than the worker can pass its work on. Only that
 * stream's callers wait, and without the session's lock.
 */
#pragma once

#include <stdatomic.h>

#include "guest/core/handles.h"

/* How many streams the worker has called full. */
extern atomic_uint full_streams;

/* Before any work is queued. */
void backpressure_listen(void);

/* This thread's call has added work to the stream. */
void backpressure_note_work(const struct object *stream);

/* At the end of a call, when the lock may be given up. */
void backpressure_await_room(void);
