#include "host/worker/core/job.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "host/worker/core/context.h"
#include "host/worker/core/outbox.h"
#include "host/worker/core/release.h"
#include "host/worker/core/session.h"

enum {
    /* Each blocked guest thread has up to eight, for a pipelined copy. */
    MOST_JOBS = 65536,
    /* In every round of the dispatcher, so that a round costs the same however many wait. */
    MOST_POLLED = 16,
    MOST_WAITING_THREADS = 1024,
    /* Jobs that cannot be polled have more, as they would otherwise queue behind endless waits. */
    MOST_THREADS = 2048,
    /* The dispatcher spends one part in this many on the jobs for which there is no thread. */
    SWEEP_SHARE = 16,
};

uint64_t jobs_started;

static _Thread_local bool is_job_thread;

static struct list polled = {&polled, &polled}, swept = {&swept, &swept};
static unsigned job_count, polled_count, thread_count;
static uint64_t sweep_due;
static int doorbell = -1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static struct list unclaimed = {&unclaimed, &unclaimed};
static struct list finished = {&finished, &finished};
static atomic_bool any_finished;
static bool rung;
static int idle_threads; /* less the jobs that wait for one */

bool jobs_init(struct error *error)
{
    doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return doorbell >= 0 || fail(error, "cannot create an eventfd: %s", strerror(errno));
}

int jobs_doorbell(void)
{
    return doorbell;
}

bool jobs_are_running(void)
{
    return job_count;
}

bool job_is_running_here(void)
{
    return is_job_thread;
}

static bool deserves_retry(const struct job *job)
{
    return job->status == CUDA_ERROR_OUT_OF_MEMORY && job->follows_releases;
}

static void run(struct job *job)
{
    const struct context *context = job->call.context;
    job->status = backend.cuCtxSetCurrent(context ? context->driver : NULL);
    if (job->status != CUDA_SUCCESS)
        return;
    job->call.explanation.text[0] = '\0';
    job->status = job->kind->run(job);
}

static void *run_jobs(void *unused)
{
    is_job_thread = true;
    pthread_mutex_lock(&lock);
    for (;;) {
        struct job *job;
        while (!(job = (struct job *)list_pop(&unclaimed)))
            pthread_cond_wait(&has_work, &lock);
        pthread_mutex_unlock(&lock);

        run(job);
        if (deserves_retry(job)) {
            releases_await();
            run(job);
        }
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

/* False if the job can be polled, and there is no thread for it. */
static bool hand_off(struct job *job)
{
    unsigned most = job->kind->poll ? MOST_WAITING_THREADS : MOST_THREADS;
    pthread_mutex_lock(&lock);
    if (idle_threads <= 0 && thread_count < most) {
        bool started = thread_start("vgpu-wait", run_jobs, NULL);
        if (!started && !job->kind->poll)
            session_end("cannot start a thread. Raise the limit on processes.");
        thread_count += started;
        idle_threads += started;
    }
    bool taken = idle_threads > 0 || !job->kind->poll;
    if (taken) {
        idle_threads--;
        list_remove(&job->link);
        list_append(&unclaimed, &job->link);
    }
    pthread_mutex_unlock(&lock);
    if (taken)
        pthread_cond_signal(&has_work);
    return taken;
}

static void start_polling(struct job *job)
{
    list_append(&polled, &job->link);
    if (polled_count < MOST_POLLED)
        polled_count++;
    else if (!hand_off((struct job *)polled.next))
        list_append(&swept, list_pop(&polled));
}

static void finish(struct job *job)
{
    struct context *context = job->call.context;
    if (context)
        context_enter(context);
    if (job->status == CUDA_SUCCESS && job->kind->succeed && !job->call.answered)
        job->kind->succeed(job);
    call_answer(&job->call, job->kind->finish ? job->kind->finish(job, job->status) : job->status);
    if (context)
        context->jobs--;
    job_count--;
    free(job);
}

static void adopt(struct job *job, const struct job_kind *kind, struct call *call)
{
    list_init(&job->link);
    job->kind = kind;
    job->call = *call;
    call->adopted = true;
    job->follows_releases = releases_are_pending();
    if (call->context)
        call->context->jobs++;
    job_count++;
}

static void start(struct job *job)
{
    jobs_started++;
    if (job_count > MOST_JOBS) {
        job->status = call_fail(&job->call, CUDA_ERROR_OUT_OF_MEMORY,
                                "this program has %d calls waiting, which is all that vgpu allows. "
                                "Wait in fewer threads.",
                                MOST_JOBS);
        finish(job);
    } else if (job->kind->poll) {
        start_polling(job);
    } else {
        hand_off(job);
    }
}

CUresult job_start(struct job *job, const struct job_kind *kind, struct call *call)
{
    adopt(job, kind, call);
    start(job);
    return CUDA_SUCCESS;
}

CUresult job_do(struct job *job, const struct job_kind *kind, struct call *call, bool is_quick)
{
    adopt(job, kind, call);
    if (is_quick)
        job->status = kind->run(job);
    if (is_quick && !deserves_retry(job))
        finish(job);
    else
        start(job);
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
    releases_collect();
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
    /* These jobs may have waited for some. */
    releases_collect();
    return finish_all(&done);
}

bool jobs_are_polled(void)
{
    return !list_empty(&polled);
}

/* Returns how many it has moved to the finished ones. */
static unsigned poll_all(struct list *jobs, struct list *done)
{
    unsigned count = 0;
    for (struct list *link = jobs->next, *next; link != jobs; link = next) {
        struct job *job = (struct job *)link;
        next = link->next;
        job->status = context_enter(job->call.context);
        if (job->status == CUDA_SUCCESS)
            job->status = job->kind->poll(job);
        if (job->status != CUDA_ERROR_NOT_READY) {
            list_remove(link);
            list_append(done, link);
            count++;
        }
    }
    return count;
}

static void sweep(struct list *done)
{
    uint64_t began = clock_now();
    if (began < sweep_due)
        return;
    poll_all(&swept, done);
    sweep_due = began + (clock_now() - began) * SWEEP_SHARE;
}

bool jobs_advance(void)
{
    bool collected = jobs_collect();
    struct list done;
    list_init(&done);
    polled_count -= poll_all(&polled, &done);
    if (!list_empty(&swept))
        sweep(&done);
    return finish_all(&done) || collected;
}

bool jobs_hand_off(void)
{
    while (!list_empty(&polled) && hand_off((struct job *)polled.next))
        polled_count--;
    while (!list_empty(&swept) && hand_off((struct job *)swept.next))
        continue;
    return list_empty(&polled) && list_empty(&swept);
}
