/*
 * The first bytes of a stream: the agent says which versions it speaks, and the host picks one or
 * says why it will not serve. Their shape is the same in every version, but for the introduction
 * that follows the agent's. Numbers are little-endian.
 *
 *   agent   "vgpu-str", u32 oldest version, u32 newest version
 *   agent   struct introduction, as five u64
 *   host    "vgpu-str", u32 version, u32 length, and that much text, which is a refusal
 *
 * The records of pump.h follow. A local program opens with "vgpu-ch1" instead, which is how one
 * unix socket serves both.
 */
#pragma once

#include "link/stream/connection.h"
#include "link/stream/identity.h"

enum purpose_of_stream {
    STREAM_FOR_PROGRAM,
    STREAM_FOR_ANNOUNCEMENT, /* the agent has started, and hangs up once it has the answer */
};

struct introduction {
    uint64_t purpose;
    struct identity identity;
};

/* The agent's side. A refusal becomes the error. */
bool greeting_offer(struct connection *connection, const struct introduction *introduction,
                    struct patience *patience, struct error *error);

/* The host's side: it hears the offer, and then answers whether or not that went well. */
bool greeting_hear(struct connection *connection, struct introduction *introduction,
                   struct patience *patience, struct error *error);

/* The refusal is NULL for a welcome. */
bool greeting_answer(struct connection *connection, const char *refusal, struct patience *patience);
