#include "host/worker/courier.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/thread.h"
#include "generated/messages.h"
#include "host/worker/arena.h"
#include "host/worker/meter.h"
#include "host/worker/outbox.h"
#include "host/worker/question.h"
#include "host/worker/session.h"
#include "protocol/terms.h"

/* In case a search was slow only because the thread lost its core. */
#define LONGEST_REST (5 * MILLISECOND)

enum {
    LIKELY_DOCKS = 16,
    REST_PER_SEARCH = 8, /* times as long as it took */
};

enum flag {
    FLAG_DOWN,
    FLAG_RAISED,
    FLAG_SEEN,
};

struct stop {
    struct list link;
    struct transfer transfer;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t more_expected;
static pthread_cond_t served = PTHREAD_COND_INITIALIZER;
static struct list stream_docks = {&stream_docks, &stream_docks}; /* only those with stops */
static struct list graph_docks = {&graph_docks, &graph_docks};
static const struct dock *serving;
static bool has_news;

static void tell_guest(const struct downloaded_request *notice)
{
    struct writer writer;
    write_header(&writer, MESSAGE_DOWNLOADED, 0);
    encode_downloaded_request(&writer, notice);
    outbox_send(&writer);
    outbox_drain();
}

static void carry(struct transfer transfer, uint8_t *memory)
{
    uint64_t done = 0;
    do {
        uint64_t offset = transfer.offset + done;
        uint64_t size = min_u64(transfer.size - done, LARGEST_PIECE);
        if (transfer.is_upload)
            ask_guest(transfer.task, offset, size, memory + done);
        else
            tell_guest(&(struct downloaded_request){transfer.task, offset, {memory + done, size}});
        done += size;
    } while (done < transfer.size);
    /* The stream's next kernel may read these bytes where the guest is about to put them. */
    if (!transfer.is_upload && arena_has_registered_memory())
        ask_guest(0, 0, 0, NULL);
}

/* The dock goes to the back of its list, so that a busy one keeps no other waiting. */
static struct transfer take_transfer(struct dock *dock)
{
    if (dock->is_replayed) {
        /* The whole ring turns, since a graph's next dock is most likely the next that was made. */
        list_remove(&graph_docks);
        list_append(dock->link.next, &graph_docks);
        return dock->replayed;
    }
    list_remove(&dock->link);
    struct stop *stop = (struct stop *)list_pop(&dock->stops);
    struct transfer transfer = stop->transfer;
    free(stop);
    if (!list_empty(&dock->stops))
        list_append(&stream_docks, &dock->link);
    return transfer;
}

static void serve(struct dock *dock)
{
    struct transfer transfer = take_transfer(dock);
    serving = dock;
    pthread_mutex_unlock(&lock);
    *dock->flag = FLAG_SEEN;
    meters_guest_wait_began();
    carry(transfer, dock->memory);
    meters_guest_wait_ended();
    /* Graphs share a dock. If another has come meanwhile, both wait for the next transfer. */
    atomic_compare_exchange_strong(dock->flag, &(uint32_t){FLAG_SEEN}, FLAG_DOWN);
    pthread_mutex_lock(&lock);
    serving = NULL;
    pthread_cond_signal(&served);
}

static struct dock *find_raised(const struct list *docks, size_t most)
{
    FOR_EACH (struct dock, dock, docks) {
        if (*dock->flag == FLAG_RAISED)
            return dock;
        if (!--most)
            break;
    }
    return NULL;
}

/* To look at every dock before each stop would take a long graph the square of its length. */
static struct dock *find_raised_in_graphs(void)
{
    static uint64_t search_due;
    struct dock *dock = find_raised(&graph_docks, LIKELY_DOCKS);
    uint64_t began = clock_now();
    if (dock || began < search_due)
        return dock;
    dock = find_raised(&graph_docks, SIZE_MAX);
    search_due = began + min_u64((clock_now() - began) * REST_PER_SEARCH, LONGEST_REST);
    return dock;
}

static bool serve_if_found(struct dock *dock)
{
    if (dock)
        serve(dock);
    return dock;
}

static void pause_between_looks(struct backoff *backoff)
{
    pthread_mutex_unlock(&lock);
    bool spun = backoff_spin(backoff, session.channel.may_spin);
    pthread_mutex_lock(&lock);
    if (spun || has_news)
        return;
    struct timespec until = to_timespec(clock_now() + backoff_nap(backoff));
    pthread_cond_timedwait(&more_expected, &lock, &until);
}

static void *watch_docks(void *unused)
{
    struct backoff backoff = {.forecasts = session.channel.may_spin};
    pthread_mutex_lock(&lock);
    for (;;) {
        bool graphs_run = meters_have_noted_batch();
        bool progress = serve_if_found(find_raised(&stream_docks, SIZE_MAX));
        progress |= graphs_run && serve_if_found(find_raised_in_graphs());
        if (progress || has_news) {
            has_news = false;
            backoff_restart(&backoff);
        } else if (graphs_run || !list_empty(&stream_docks)) {
            pause_between_looks(&backoff);
        } else {
            backoff_restart(&backoff);
            pthread_cond_wait(&more_expected, &lock);
        }
    }
    return unused;
}

static bool start_thread(void)
{
    static bool running;
    if (running)
        return true;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&more_expected, &monotonic);
    return running = thread_start("vgpu-courier", watch_docks, NULL);
}

static void announce_and_unlock(void)
{
    has_news = true;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&more_expected);
}

CUresult dock_open(struct dock *dock, uint64_t capacity, const struct transfer *replayed)
{
    if (!start_thread())
        return CUDA_ERROR_OPERATING_SYSTEM;
    CUresult status = backend.cuMemHostAlloc((void **)&dock->memory, capacity + DOCK_OVERHEAD,
                                             CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    if (status != CUDA_SUCCESS)
        return status;
    dock->flag = (_Atomic uint32_t *)(dock->memory + align_up(capacity, DOCK_OVERHEAD / 2));
    *dock->flag = FLAG_DOWN;
    list_init(&dock->link);
    list_init(&dock->stops);
    dock->is_replayed = replayed;
    if (replayed) {
        dock->replayed = *replayed;
        pthread_mutex_lock(&lock);
        list_append(&graph_docks, &dock->link);
        pthread_mutex_unlock(&lock);
    }
    return CUDA_SUCCESS;
}

void dock_replay(struct dock *dock, const struct transfer *replayed)
{
    pthread_mutex_lock(&lock);
    dock->replayed = *replayed;
    pthread_mutex_unlock(&lock);
}

void dock_close(struct dock *dock)
{
    pthread_mutex_lock(&lock);
    list_remove(&dock->link);
    while (serving == dock)
        pthread_cond_wait(&served, &lock);
    pthread_mutex_unlock(&lock);
    for (struct list *stop; (stop = list_pop(&dock->stops));)
        free(stop);
    backend.cuMemFreeHost(dock->memory);
}

/*
 * The driver cannot see what this waits for, and may put other streams' work behind it. That cannot
 * deadlock, since lowering the flag takes no other work of the device, and no host function.
 */
static CUresult raise_and_wait(const struct dock *dock, CUstream stream)
{
    CUstreamBatchMemOpParams steps[] = {
        {.writeValue = {.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32,
                        .address = (uintptr_t)dock->flag,
                        .value = FLAG_RAISED}},
        {.waitValue = {.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32,
                       .address = (uintptr_t)dock->flag,
                       .value = FLAG_DOWN,
                       .flags = CU_STREAM_WAIT_VALUE_EQ}},
    };
    return backend.cuStreamBatchMemOp_v2(stream, COUNT_OF(steps), steps, 0);
}

CUresult dock_stop(struct dock *dock, const struct transfer *transfer, CUstream stream)
{
    if (dock->is_replayed)
        return raise_and_wait(dock, stream);
    struct stop *stop = malloc(sizeof *stop);
    CUresult status = stop ? raise_and_wait(dock, stream) : CUDA_ERROR_OUT_OF_MEMORY;
    if (status != CUDA_SUCCESS) {
        free(stop);
        return status;
    }
    stop->transfer = *transfer;
    pthread_mutex_lock(&lock);
    if (list_empty(&dock->stops))
        list_append(&stream_docks, &dock->link);
    list_append(&dock->stops, &stop->link);
    announce_and_unlock();
    return CUDA_SUCCESS;
}

void courier_expect_graph(void)
{
    pthread_mutex_lock(&lock);
    announce_and_unlock();
}
