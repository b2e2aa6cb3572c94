#include "host/worker/cuda/tasks/transfer.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/thread.h"
#include "generated/messages.h"
#include "host/worker/accounting/meter.h"
#include "host/worker/core/outbox.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/memory/arena.h"
#include "host/worker/cuda/tasks/task_request.h"
#include "protocol/terms.h"

/* In case a search was slow only because the thread lost its core. */
#define LONGEST_REST (5 * MILLISECOND)

enum {
    LIKELY_BUFFERS = 16,
    REST_PER_SEARCH = 8, /* times as long as it took */
};

enum flag {
    FLAG_DOWN,
    FLAG_RAISED,
    FLAG_SEEN,
};

struct queued_transfer {
    struct list link;
    struct transfer transfer;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t more_expected = PTHREAD_COND_INITIALIZER;
static pthread_cond_t served = PTHREAD_COND_INITIALIZER;
static struct list stream_buffers = {&stream_buffers,
                                     &stream_buffers}; /* only those with a queue */
static struct list graph_buffers = {&graph_buffers, &graph_buffers};
static const struct transfer_buffer *serving;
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

/* The buffer goes to the back of its list, so that a busy one keeps no other waiting. */
static struct transfer take_transfer(struct transfer_buffer *buffer)
{
    if (buffer->is_replayed) {
        /* The whole ring turns, since a graph's next buffer is most likely the next that was made.
         */
        list_remove(&graph_buffers);
        list_append(buffer->link.next, &graph_buffers);
        return buffer->replayed;
    }
    list_remove(&buffer->link);
    struct queued_transfer *queued = (struct queued_transfer *)list_pop(&buffer->queue);
    struct transfer transfer = queued->transfer;
    free(queued);
    if (!list_empty(&buffer->queue))
        list_append(&stream_buffers, &buffer->link);
    return transfer;
}

static void serve(struct transfer_buffer *buffer)
{
    struct transfer transfer = take_transfer(buffer);
    serving = buffer;
    pthread_mutex_unlock(&lock);
    *buffer->flag = FLAG_SEEN;
    meters_guest_wait_began();
    carry(transfer, buffer->memory);
    meters_guest_wait_ended();
    /* Graphs share a buffer. If another has come meanwhile, both wait for the next transfer. */
    atomic_compare_exchange_strong(buffer->flag, &(uint32_t){FLAG_SEEN}, FLAG_DOWN);
    pthread_mutex_lock(&lock);
    serving = NULL;
    pthread_cond_signal(&served);
}

static struct transfer_buffer *find_raised(const struct list *buffers, size_t most)
{
    FOR_EACH (struct transfer_buffer, buffer, buffers) {
        if (*buffer->flag == FLAG_RAISED)
            return buffer;
        if (!--most)
            break;
    }
    return NULL;
}

/* To look at every buffer before each transfer would take a long graph the square of its length. */
static struct transfer_buffer *find_raised_in_graphs(void)
{
    static uint64_t search_due;
    struct transfer_buffer *buffer = find_raised(&graph_buffers, LIKELY_BUFFERS);
    uint64_t began = clock_now();
    if (buffer || began < search_due)
        return buffer;
    buffer = find_raised(&graph_buffers, SIZE_MAX);
    search_due = began + min_u64((clock_now() - began) * REST_PER_SEARCH, LONGEST_REST);
    return buffer;
}

static bool serve_if_found(struct transfer_buffer *buffer)
{
    if (buffer)
        serve(buffer);
    return buffer;
}

static void pause_between_looks(struct backoff *backoff)
{
    pthread_mutex_unlock(&lock);
    bool spun = backoff_spin(backoff, session.channel.may_spin);
    pthread_mutex_lock(&lock);
    if (spun || has_news)
        return;
    struct timespec until = to_timespec(clock_now() + backoff_nap(backoff));
    pthread_cond_clockwait(&more_expected, &lock, CLOCK_MONOTONIC, &until);
}

static void *watch_buffers(void *unused)
{
    struct backoff backoff = {.forecasts = session.channel.may_spin};
    pthread_mutex_lock(&lock);
    for (;;) {
        bool graphs_run = meters_have_noted_batch();
        bool progress = serve_if_found(find_raised(&stream_buffers, SIZE_MAX));
        progress |= graphs_run && serve_if_found(find_raised_in_graphs());
        if (progress || has_news) {
            has_news = false;
            backoff_restart(&backoff);
        } else if (graphs_run || !list_empty(&stream_buffers)) {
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
    return running = running || thread_start("vgpu-transfer", watch_buffers, NULL);
}

static void announce_and_unlock(void)
{
    has_news = true;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&more_expected);
}

CUresult transfer_buffer_open(struct transfer_buffer *buffer, uint64_t capacity,
                              const struct transfer *replayed)
{
    if (!start_thread())
        return CUDA_ERROR_OPERATING_SYSTEM;
    CUresult status =
        backend.cuMemHostAlloc((void **)&buffer->memory, capacity + TRANSFER_BUFFER_OVERHEAD,
                               CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    if (status != CUDA_SUCCESS)
        return status;
    buffer->flag =
        (_Atomic uint32_t *)(buffer->memory + align_up(capacity, TRANSFER_BUFFER_OVERHEAD / 2));
    *buffer->flag = FLAG_DOWN;
    list_init(&buffer->link);
    list_init(&buffer->queue);
    buffer->is_replayed = replayed;
    if (replayed) {
        buffer->replayed = *replayed;
        pthread_mutex_lock(&lock);
        list_append(&graph_buffers, &buffer->link);
        pthread_mutex_unlock(&lock);
    }
    return CUDA_SUCCESS;
}

void transfer_buffer_replay(struct transfer_buffer *buffer, const struct transfer *replayed)
{
    pthread_mutex_lock(&lock);
    buffer->replayed = *replayed;
    pthread_mutex_unlock(&lock);
}

void transfer_buffer_close(struct transfer_buffer *buffer)
{
    pthread_mutex_lock(&lock);
    list_remove(&buffer->link);
    while (serving == buffer)
        pthread_cond_wait(&served, &lock);
    pthread_mutex_unlock(&lock);
    for (struct list *queued; (queued = list_pop(&buffer->queue));)
        free(queued);
    backend.cuMemFreeHost(buffer->memory);
}

/*
 * The driver cannot see what this waits for, and may put other streams' work behind it. That cannot
 * deadlock, since lowering the flag takes no other work of the device, and no host function.
 */
static CUresult raise_and_wait(const struct transfer_buffer *buffer, CUstream stream)
{
    CUstreamBatchMemOpParams steps[] = {
        {.writeValue = {.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32,
                        .address = (uintptr_t)buffer->flag,
                        .value = FLAG_RAISED}},
        {.waitValue = {.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32,
                       .address = (uintptr_t)buffer->flag,
                       .value = FLAG_DOWN,
                       .flags = CU_STREAM_WAIT_VALUE_EQ}},
    };
    return backend.cuStreamBatchMemOp_v2(stream, COUNT_OF(steps), steps, 0);
}

CUresult transfer_queue(struct transfer_buffer *buffer, const struct transfer *transfer,
                        CUstream stream)
{
    if (buffer->is_replayed)
        return raise_and_wait(buffer, stream);
    struct queued_transfer *queued = malloc(sizeof *queued);
    CUresult status = queued ? raise_and_wait(buffer, stream) : CUDA_ERROR_OUT_OF_MEMORY;
    if (status != CUDA_SUCCESS) {
        free(queued);
        return status;
    }
    queued->transfer = *transfer;
    pthread_mutex_lock(&lock);
    if (list_empty(&buffer->queue))
        list_append(&stream_buffers, &buffer->link);
    list_append(&buffer->queue, &queued->link);
    announce_and_unlock();
    return CUDA_SUCCESS;
}

void transfers_expect_graph(void)
{
    pthread_mutex_lock(&lock);
    announce_and_unlock();
}
