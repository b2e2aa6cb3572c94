/* Starts a worker on the software device and speaks the protocol to it, with none of the checks. */
#pragma once

#include <sys/types.h>

#include "channel/frame.h"
#include "generated/messages.h"
#include "host/ledger.h"

#define ARENA (UINT64_C(32) << 40)
#define WINDOW (UINT64_C(33) << 40)

enum {
    CONTEXT,
    STREAM,
    FREE_ID
};

struct raw_guest {
    pid_t worker;
    struct rules *rules; /* a lone tenant's, which the test may change */
    const struct ledger *ledger;
    struct channel channel;
    struct inbox inbox;
    struct writer message;
    uint32_t tag;        /* of the latest reply */
    struct reader reply; /* the rest of the latest reply or failure, after its status */
};

void raw_guest_start(struct raw_guest *guest);
void raw_guest_start_with_flags(struct raw_guest *guest, unsigned channel_flags);
/* Takes over the region's descriptor. */
void raw_guest_start_in(struct raw_guest *guest, struct region region, unsigned channel_flags);

/* Says hello, claims ARENA and WINDOW, and opens CONTEXT with its STREAM. */
void raw_guest_open_session(struct raw_guest *guest);

/* Hangs up, and returns the worker's wait status. */
int raw_guest_stop(struct raw_guest *guest);

/* The status of the message's reply or failure, or STATUS_DISCONNECTED. */
CUresult raw_guest_exchange(struct raw_guest *guest, bool blocking);

/* The status of the next reply or notice. */
CUresult raw_guest_receive(struct raw_guest *guest, uint16_t *number);

/* Sends the message, and reads nothing. False if the worker is gone. */
bool raw_guest_send(struct raw_guest *guest, struct ring *ring);

#define COMPOSE(guest, NUMBER, name, ...)                  \
    (write_header(&(guest)->message, MESSAGE_##NUMBER, 1), \
     encode_##name##_request(&(guest)->message, &(struct name##_request){__VA_ARGS__}))
#define RAW(guest, blocking, ...) (COMPOSE(guest, __VA_ARGS__), raw_guest_exchange(guest, blocking))
#define POST(guest, ...) \
    (COMPOSE(guest, __VA_ARGS__), raw_guest_send(guest, &(guest)->channel.commands))
#define CALL(guest, ...) RAW(guest, true, __VA_ARGS__)
#define QUEUE(guest, ...) RAW(guest, false, __VA_ARGS__)
