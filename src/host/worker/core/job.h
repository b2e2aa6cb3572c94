/*
 * A call that outlasts its handler: whatever may be slow, so that it holds up no other. The handler
 * sets aside what the job needs, since any other command may come before it finishes.
 *
 * While the dispatcher is awake it polls the job. When
 * it sleeps, or if the job cannot be polled, a thread of the job's own does the waiting.
 */
#pragma once

#include "base/list.h"
#include "host/worker/core/call.h"

struct job;

struct job_kind {
    /* On the dispatcher; CUDA_ERROR_NOT_READY until done. May be NULL. */
    CUresult (*poll)(struct job *job);
    /*
     * On another thread, with the call's context current if it has one. Touches only the job's own
     * state. If it is out of memory, it keeps nothing, and runs again after any releases.
     */
    CUresult (*run)(struct job *job);
    /* On the dispatcher: fills in the reply, frees what it holds, gives the status. May be NULL. */
    CUresult (*finish)(struct job *job, CUresult status);
    /* May be NULL. Fills in the reply to a success on any thread, which can then send it. */
    void (*succeed)(struct job *job);
};

/* The first member of a larger object from malloc, which job_start takes over. */
struct job {
    struct list link;
    const struct job_kind *kind;
    CUresult status;
    bool follows_releases;
    struct call call;
};

bool jobs_init(struct error *error);

/* How many there have been. */
extern uint64_t jobs_started;

/* Takes over the answering of a call. Its result is for the handler to return. */
CUresult job_start(struct job *job, const struct job_kind *kind, struct call *call);

/* The same, but a job that takes less time than waking a thread is done at once. */
CUresult job_do(struct job *job, const struct job_kind *kind, struct call *call, bool is_quick);

/* Whether the caller is a job's thread. */
bool job_is_running_here(void);

/* Finishes what threads have done. It comes before each command, which may follow their replies. */
bool jobs_collect(void);

bool jobs_are_polled(void);

/* Answers the jobs that are done. True if there were any. */
bool jobs_advance(void);

/* Gives the polled jobs to threads, before the dispatcher sleeps. If false, it may only nap. */
bool jobs_hand_off(void);

/* Readable when a thread has finished a job, and left something to send. */
int jobs_doorbell(void);
bool jobs_are_running(void);
