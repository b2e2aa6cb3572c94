/*
 * Sends replies and notices in order, from any thread, without waiting for the guest to read.
 * What does not fit in the ring is copied and kept until it does.
 */
#pragma once

#include "protocol/wire.h"

void outbox_send(const struct writer *message);

/* Moves kept bytes into the ring. True if any moved. */
bool outbox_flush(void);

bool outbox_empty(void);

/* True when more is kept than an honest guest can ask for. Take no more commands until it drains.
 */
bool outbox_overflowing(void);

/* Keeps this much more, for what kernels print. The caller has charged it. */
void outbox_allow_text(size_t size);
bool outbox_takes_text(void);

/* Waits until everything is in the ring. Not for the dispatcher. */
void outbox_drain(void);
