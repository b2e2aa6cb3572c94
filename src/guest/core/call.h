/*
 * Sends commands and matches replies to them, under the generated remote_* and start_* functions.
 * Senders hold the session's lock. remote_* gives it up while it waits, if its message is a
 * blocking one, and never otherwise. Whichever waiting thread is free reads the ring for them all.
 */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "base/list.h"
#include "base/range_map.h"
#include "protocol/terms.h"
#include "protocol/wire.h"

/* A blocking call in flight. Its owner keeps it, and the reply, in place until it has finished. */
struct ticket {
    struct range by_tag;
    uint32_t tag;
    atomic_bool done;
    bool expects_refusal;
    CUresult status;
    bool (*decode)(struct reader *reader, void *reply);
    void *reply;
    struct error cause; /* the worker's explanation of a failure, if it gave one */
};

CUresult call_queue(const struct writer *message);

uint32_t ticket_issue(struct ticket *ticket, bool (*decode)(struct reader *, void *), void *reply);
void call_start(const struct writer *message, struct ticket *ticket);

/* If the next blocking call runs out of memory, nothing is printed: its caller has another way. */
void calls_expect_refusal(void);

/* Waits, leaving the lock as it is. With it held, every other thread waits too. */
CUresult call_finish(struct ticket *ticket);

/* Gives up the lock, and waits. */
CUresult call_finish_unlocked(struct ticket *ticket);

/* For a call with later ones in flight behind it, so that its wait is no round trip of its own. */
CUresult call_finish_in_pipeline(struct ticket *ticket);

/* Reads replies and notices until the flag is set, by one of them or at a fault. */
void calls_await(const atomic_bool *flag);

/*
 * Orders what this thread has done before every later reply, and before what any thread does after
 * a later call of this. The worker does so too, but a program's race detector cannot see into
 * another process, and would blame its host functions and copies.
 */
void calls_follow_this_thread(void);

/* The error that every call gives from now on, or success. */
CUresult calls_fault(void);

/*
 * For a call that reports on earlier work. Takes the notices that have come, and returns a queued
 * call's failure, once, else the status. May give up the lock.
 */
CUresult with_queued_failure(CUresult status);

/* How many have been heard of so far. */
uint64_t calls_queued_failures(void);

/* These run on whichever thread reads the ring, which may or may not hold the session's lock. */
typedef bool notice_handler(struct reader *reader); /* false if the notice is malformed */
typedef bool fault_explainer(const char *explanation, struct error *cause);

/* A notice that has no handler is malformed. */
void calls_handle_notice(uint8_t number, notice_handler *handler);

/* After a kernel's illegal address, it may name a likely cause in a sentence, and return true. */
void calls_explain_addresses_with(fault_explainer *explainer);

/* The flag is set when the device faults, or the connection ends. */
void calls_set_at_fault(atomic_bool *flag);

/* Ends the connection, saying why, and fails every call in flight. */
void calls_disconnect(const char *cause);

/*
 * After a kernel's fault, ends the worker, which frees all that it held. Later calls find the
 * device unavailable, as they do after a reset on NVIDIA's driver. False if there has been no such
 * fault.
 */
bool calls_leave_faulted_device(void);

/* Forgets a connection that never came to be. */
void calls_reset(void);

/* The same in a forked child, whose parent's other threads may have been anywhere in here. */
void calls_forget(void);
