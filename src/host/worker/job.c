#include "host/worker/job.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/thread.h"
#include "host/worker/context.h"
#include "host/worker/outbox.h"
#include "host/worker/session.h"

/* Each blocked guest thread has up to eight, for a pipelined copy. */
enum {
    MOST_JOBS = 4096
};

static struct list polled = {&polled, &polled};
static unsigned job_count;
static int doorbell = -1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static struct list unclaimed = {&unclaimed, &unclaimed};
static struct list finished = {&finished, &finished};
static atomic_bool any_finished;
static bool rung;
static unsigned idle_threads;

bool jobs_init(struct error *error)
{
    doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return doorbell >= 0 || fail(error, "cannot create an eventfd: %s", strerror(errno));
}

int jobs_doorbell(void)
{
    return job_count ? doorbell : -1;
}

static void *run_jobs(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        struct job *job;
        while (!(job = (struct job *)list_pop(&unclaimed)))
            pthread_cond_wait(&has_work, &lock);
        pthread_mutex_unlock(&lock);

        job->status = backend.cuCtxSetCurrent(job->call.context->driver);
        if (job->status == CUDA_SUCCESS)
            job->status = job->kind->run(job);
        job->call.answered = job->status == CUDA_SUCCESS && job->kind->succeed;
        if (job->call.answered)
            job->kind->succeed(job);

        pthread_mutex_lock(&lock);
        list_append(&finished, &job->link);
        any_finished = true;
        idle_threads++;
        /* Waking the dispatcher to send it would delay the guest by as much again. */
        if (job->call.answered)
            call_send_reply(&job->call);
        if (!job->call.answered || !outbox_empty())
            rung |= eventfd_write(doorbell, 1) == 0;
    }
    return unused;
}

static void hand_off(struct job *job)
{
    pthread_mutex_lock(&lock);
    if (idle_threads)
        idle_threads--;
    else if (!thread_start("vgpu-wait", run_jobs, NULL))
        session_end("cannot start a thread. Raise the limit on processes.");
    list_append(&unclaimed, &job->link);
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&has_work);
}

static void finish(struct job *job)
{
    context_enter(job->call.context);
    if (job->status == CUDA_SUCCESS && job->kind->succeed && !job->call.answered)
        job->kind->succeed(job);
    call_answer(&job->call, job->kind->finish(job, job->status));
    job->call.context->jobs--;
    job_count--;
    free(job);
}

CUresult job_start(struct job *job, const struct job_kind *kind, struct call *call)
{
    if (++job_count > MOST_JOBS)
        session_refuse("the guest has too many blocking calls in flight");
    job->kind = kind;
    job->call = *call;
    call->adopted = true;
    call->context->jobs++;
    if (kind->poll)
        list_append(&polled, &job->link);
    else
        hand_off(job);
    return CUDA_SUCCESS;
}

static bool finish_all(struct list *done)
{
    bool any = !list_empty(done);
    for (struct list *link; (link = list_pop(done));)
        finish((struct job *)link);
    return any;
}

bool jobs_collect(void)
{
    if (!any_finished)
        return false;
    struct list done;
    list_init(&done);
    pthread_mutex_lock(&lock);
    for (struct list *link; (link = list_pop(&finished));)
        list_append(&done, link);
    any_finished = false;
    eventfd_t rings;
    if (rung)
        eventfd_read(doorbell, &rings);
    rung = false;
    pthread_mutex_unlock(&lock);
    return finish_all(&done);
}

bool jobs_are_polled(void)
{
    return !list_empty(&polled);
}

bool jobs_advance(void)
{
    bool collected = jobs_collect();
    struct list done;
    list_init(&done);
    for (struct list *link = polled.next, *next; link != &polled; link = next) {
        struct job *job = (struct job *)link;
        next = link->next;
        job->status = context_enter(job->call.context);
        if (job->status == CUDA_SUCCESS)
            job->status = job->kind->poll(job);
        if (job->status != CUDA_ERROR_NOT_READY) {
            list_remove(link);
            list_append(&done, link);
        }
    }
    return finish_all(&done) || collected;
}

void jobs_hand_off(void)
{
    for (struct list *link; (link = list_pop(&polled));)
        hand_off((struct job *)link);
}
