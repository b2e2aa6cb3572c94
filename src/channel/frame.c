#include "channel/frame.h"

#include <string.h>

/* Small messages are read many at a time, so that the ring's control words change hands less. */
#define BATCH_SIZE (16 * KIB)

enum inbox_result inbox_next(struct inbox *inbox, struct ring *ring, const uint8_t **message,
                             size_t *size)
{
    struct buffer *bytes = &inbox->bytes;
    for (;;) {
        size_t held = bytes->size - inbox->consumed;
        uint32_t length = 0;
        if (held >= sizeof length) {
            memcpy(&length, bytes->data + inbox->consumed, sizeof length);
            if (length > LARGEST_FRAME)
                return INBOX_BROKEN;
            if (held - sizeof length >= length) {
                *message = bytes->data + inbox->consumed + sizeof length;
                *size = length;
                inbox->consumed += sizeof length + length;
                return INBOX_MESSAGE;
            }
        }
        if (!ring_readable(ring))
            return INBOX_EMPTY;

        if (inbox->consumed)
            memmove(bytes->data, bytes->data + inbox->consumed, held);
        bytes->size = held;
        inbox->consumed = 0;
        size_t wanted = max_u64(BATCH_SIZE, sizeof length + length);
        if (!buffer_reserve(bytes, wanted))
            return INBOX_BROKEN;
        bytes->size += ring_read(ring, bytes->data + held, wanted - held);
    }
}

bool frame_send(struct channel *channel, struct ring *ring, const void *head, size_t head_size,
                const void *tail, size_t tail_size)
{
    uint32_t length = head_size + tail_size;
    if (!channel_write(channel, ring, &length, sizeof length) ||
        !channel_write(channel, ring, head, head_size) ||
        !channel_write(channel, ring, tail, tail_size))
        return false;
    channel_flush(channel, ring);
    return true;
}
