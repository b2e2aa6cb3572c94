/*
 * A blocking call that outlasts its handler. While the dispatcher is awake it polls the job. When
 * it sleeps, or if the job cannot be polled, a thread of the job's own does the waiting.
 */
#pragma once

#include "base/list.h"
#include "host/worker/core/dispatch.h"

struct job;

struct job_kind {
    /* On the dispatcher; CUDA_ERROR_NOT_READY until done. May be NULL. */
    CUresult (*poll)(struct job *job);
    /* On another thread, with the context current. Touches only the job's own state. */
    CUresult (*run)(struct job *job);
    /* On the dispatcher: fills in the reply, frees what the job holds, and gives the status. */
    CUresult (*finish)(struct job *job, CUresult status);
    /* May be NULL. Fills in the reply to a success on any thread, which can then send it. */
    void (*succeed)(struct job *job);
};

/* The first member of a larger object from malloc, which job_start takes over. */
struct job {
    struct list link;
    const struct job_kind *kind;
    CUresult status;
    struct call call;
};

bool jobs_init(struct error *error);

/* Takes over the answering of a call that has a context. Its result is for the handler to return.
 */
CUresult job_start(struct job *job, const struct job_kind *kind, struct call *call);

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
