/*
 * Cuts a ring's bytes into messages, each led by its length in 4 bytes. An inbox owns a private
 * copy of what it has read, which the peer can no longer change.
 */
#pragma once

#include "base/buffer.h"
#include "channel/channel.h"

#define LARGEST_FRAME (MIB + 64 * KIB)

struct inbox {
    struct buffer bytes;
    size_t consumed;
};

enum inbox_result {
    INBOX_MESSAGE,
    INBOX_EMPTY,
    INBOX_BROKEN, /* an impossible length, or no memory */
};

/* The message stays valid until the next call. */
enum inbox_result inbox_next(struct inbox *inbox, struct ring *ring, const uint8_t **message,
                             size_t *size);

/* Sends two runs of bytes as one message, waiting for room. False if the peer is gone. */
bool frame_send(struct channel *channel, struct ring *ring, const void *head, size_t head_size,
                const void *tail, size_t tail_size);
