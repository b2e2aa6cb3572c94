/* Streams, and the ordering between them that stands in for the syncs that the guest skips. */
#pragma once

#include "host/worker/accounting/gate.h"
#include "host/worker/core/dispatch.h"
#include "host/worker/cuda/streams/capture_cost.h"

/* What a context's streams share. */
struct stream_set {
    struct meter *meter; /* whoever opens the context opens and closes it */
    CUstream collector;  /* waits for the work of all other streams */
    CUevent marker;      /* carries one stream's position to the collector */
    CUevent barrier;
    CUevent place_holder;    /* work that does nothing, but that a query waits for */
    CUevent unrecorded;      /* a wait for it ends at once */
    struct list uncollected; /* streams with work that the collector does not yet follow */
    CUstream legacy_proxy;   /* NULL until it is needed */
    struct list unproxied;   /* blocking streams with work that the proxy does not yet follow */
    bool has_host_functions;
    unsigned captures; /* begun and not ended */
    struct capture_cost captured;
};

struct stream;

/* Embedded in something that a stream has borrowed until it is destroyed. */
struct stream_loan {
    void (*give_back)(struct stream *stream);
};

struct stream {
    struct object object;
    struct stream_set *set;
    CUstream driver; /* its own, or its stand-in */
    CUstream own, stand_in;
    struct list stand_in_link;
    int priority;
    struct list link; /* in the set's uncollected streams */
    bool is_blocking; /* ordered against the legacy stream, and not that stream itself */
    struct list proxy_link;
    uint64_t barriers_passed;
    struct stream_loan *loan; /* or NULL */
    struct gate_queue gate;

    /* backlog.c */
    struct list held, held_link;
    uint64_t held_size;
};

struct stream_set *streams_of(const struct context *context);

/* For a new context, once its set has a meter. */
CUresult streams_open(struct context *context, uint32_t legacy_id);

/* The stream that a command is in, or NULL. */
static inline struct stream *stream_of(const struct message *message)
{
    struct object *subject = message->subject;
    return subject && subject->type == HANDLE_STREAM ? (struct stream *)subject : NULL;
}

static inline bool stream_is_legacy(const struct stream *stream)
{
    return stream->own == CU_STREAM_LEGACY;
}

/* As gate_take_places. Captured work takes none. */
bool stream_take_places(struct stream *stream, unsigned places);

/* Every submission starts here: it orders the stream after the latest barrier. */
CUresult stream_for_work(uint32_t id, CUstream *driver);

/*
 * The same, for what occupies the GPU: kernels, graphs, libraries' work, fills and device copies.
 * It may return STATUS_MUST_WAIT.
 */
CUresult stream_pass_gate(uint32_t id, CUstream *driver);

/* Makes all later work follow the stream's work so far. */
CUresult stream_raise_barrier(uint32_t id);

/* After work that may wait for the guest, or for another GPU. */
void stream_note_wait(const struct stream *stream);

bool stream_is_capturing(const struct stream *stream);

/* Charges for work, if the stream is under capture. After a failure that capture fails too. */
CUresult stream_charge_capture(const struct stream *stream, uint64_t size);

/* Where to record an event that follows all that a sync of the stream waits for. */
CUresult stream_find_end(const struct stream *stream, CUstream *end);

/* Makes the context's collector follow all work so far, but for streams under capture. */
CUresult streams_collect(struct context *context);

/*
 * A capture waits for nothing, but held commands must still reach the stream. So one that is about
 * to be captured gets another of the driver's for that, until streams_drop_stand_ins finds it over.
 */
void stream_stand_in(struct stream *stream);
void streams_drop_stand_ins(void);

/* Off while held commands are served. */
void streams_use_stand_ins(bool use);

/* Whether the driver has finished all of the current context's work, and captures none. */
bool streams_are_idle(const struct context *context);

/* A fatal status, if a kernel has faulted in the current context. */
CUresult streams_health(const struct context *context);

/* Has the driver write out what kernels have printed, without waiting for any. */
void streams_flush_output(const struct context *context);
