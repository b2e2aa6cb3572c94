#include "host/worker/core/outbox.h"

#include <pthread.h>

#include "base/buffer.h"
#include "host/worker/core/session.h"

#define MOST_KEPT (64 * MIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer kept;
static size_t sent;            /* of the kept bytes */
static _Atomic size_t waiting; /* kept.size - sent, as a hint that needs no lock */
static _Atomic size_t text_allowance;

static void put(const void *data, size_t size)
{
    size_t written = kept.size ? 0 : ring_write(&session.channel.replies, data, size);
    if (written < size && !buffer_append(&kept, (const uint8_t *)data + written, size - written))
        session_end("out of memory for replies");
    /* Taking no more commands does not stop the replies to those that are in flight. */
    if (kept.size - sent > 2 * MOST_KEPT + text_allowance)
        session_refuse("the guest asks for replies and does not read them");
}

static void publish(void)
{
    atomic_store_explicit(&waiting, kept.size - sent, memory_order_relaxed);
    channel_flush(&session.channel, &session.channel.replies);
}

void outbox_send(const struct writer *message)
{
    uint32_t length = message->size + message->tail.size;
    pthread_mutex_lock(&lock);
    put(&length, sizeof length);
    put(message->head, message->size);
    put(message->tail.data, message->tail.size);
    publish();
    pthread_mutex_unlock(&lock);
}

bool outbox_flush(void)
{
    if (outbox_empty())
        return false;
    pthread_mutex_lock(&lock);
    size_t written = ring_write(&session.channel.replies, kept.data + sent, kept.size - sent);
    sent += written;
    if (sent >= kept.size / 2) {
        kept.size -= sent;
        memmove(kept.data, kept.data + sent, kept.size);
        sent = 0;
    }
    if (!kept.size && kept.capacity > MOST_KEPT)
        buffer_free(&kept);
    publish();
    pthread_mutex_unlock(&lock);
    return written;
}

bool outbox_empty(void)
{
    return !atomic_load_explicit(&waiting, memory_order_relaxed);
}

bool outbox_overflowing(void)
{
    return atomic_load_explicit(&waiting, memory_order_relaxed) > MOST_KEPT + text_allowance;
}

void outbox_allow_text(size_t size)
{
    text_allowance = size;
}

/* Text alone must not stop the commands, as a guest that only queues work never reads. */
bool outbox_takes_text(void)
{
    return atomic_load_explicit(&waiting, memory_order_relaxed) <
           MOST_KEPT / 4 * 3 + text_allowance;
}

void outbox_drain(void)
{
    struct backoff backoff = {0};
    while (!outbox_empty()) {
        if (outbox_flush())
            backoff_restart(&backoff);
        else if (!channel_pause(&session.channel, &backoff))
            session_end(NULL);
    }
}
