/*
 * The bounded writer and reader under the generated codecs. Values are little-endian and unpadded.
 * A message is its number (u16), a tag (u32) and its fields. A reply has the number 0, the call's
 * tag and a status (i32), then its fields on success or an explanation on failure.
 * Neither side owns the bytes that it points to.
 */
#pragma once

#include <string.h>

#include "base/rows.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied as they lie");

enum {
    WIRE_REPLY = 0,
    WIRE_LARGEST_HEAD = 512
};

struct bytes {
    const void *data;
    size_t size;
};

/* The generator proves that each message's fixed fields fit. The final bytes are not copied. */
struct writer {
    size_t size;
    struct bytes tail;
    uint8_t head[WIRE_LARGEST_HEAD];
};

/* Once a read fails, all later ones give zeros, so a decoder checks only at the end. */
struct reader {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline void write_fixed(struct writer *writer, const void *value, size_t size)
{
    memcpy(writer->head + writer->size, value, size);
    writer->size += size;
}

static inline void write_header(struct writer *writer, uint16_t number, uint32_t tag)
{
    writer->size = 0;
    writer->tail = (struct bytes){0};
    write_fixed(writer, &number, sizeof number);
    write_fixed(writer, &tag, sizeof tag);
}

static inline void write_reply_header(struct writer *writer, uint32_t tag, int32_t status)
{
    write_header(writer, WIRE_REPLY, tag);
    write_fixed(writer, &status, sizeof status);
}

static inline void write_bytes(struct writer *writer, struct bytes bytes)
{
    uint32_t size = (uint32_t)bytes.size;
    write_fixed(writer, &size, sizeof size);
    writer->tail = bytes;
}

static inline const void *read_in_place(struct reader *reader, size_t size)
{
    reader->failed |= size > reader->left;
    if (reader->failed)
        return NULL;
    reader->next += size;
    reader->left -= size;
    return reader->next - size;
}

static inline void read_fixed(struct reader *reader, void *value, size_t size)
{
    const void *source = read_in_place(reader, size);
    if (source)
        memcpy(value, source, size);
    else
        memset(value, 0, size);
}

static inline void read_header(struct reader *reader, uint16_t *number, uint32_t *tag)
{
    read_fixed(reader, number, sizeof *number);
    read_fixed(reader, tag, sizeof *tag);
}

static inline void read_text(struct reader *reader, char *text, size_t size)
{
    read_fixed(reader, text, size);
    text[size - 1] = '\0';
}

static inline struct bytes read_bytes(struct reader *reader)
{
    uint32_t size;
    read_fixed(reader, &size, sizeof size);
    const void *data = read_in_place(reader, size);
    return (struct bytes){data, data ? size : 0};
}

/* Copies into the room that *bytes describes, and sets its size. */
static inline void read_bytes_into(struct reader *reader, struct bytes *bytes)
{
    struct bytes source = read_bytes(reader);
    reader->failed |= source.size > bytes->size;
    bytes->size = reader->failed ? 0 : source.size;
    if (bytes->size)
        memcpy((void *)bytes->data, source.data, source.size);
}

/* Whether the message was exactly as long as its fields. */
static inline bool read_finish(struct reader *reader)
{
    reader->failed |= reader->left != 0;
    return !reader->failed;
}
