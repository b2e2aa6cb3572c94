#include "host/worker/core/console.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/buffer.h"
#include "generated/messages.h"
#include "host/worker/core/outbox.h"
#include "host/worker/core/session.h"

/* Text goes on in pieces as it comes. It is the outbox that keeps it until the guest reads. */
#define PIECE (256 * KIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer printed, errors;
static atomic_bool has_text;
static bool has_lost_text;

static void send_text(bool is_error, struct bytes text)
{
    struct writer notice;
    write_header(&notice, MESSAGE_OUTPUT, 0);
    encode_output_request(&notice, &(struct output_request){is_error, text});
    outbox_send(&notice);
}

static void forward(struct buffer *kept)
{
    if (!kept->size)
        return;
    outbox_flush();
    if (session.greeted && outbox_takes_text())
        send_text(kept == &errors, (struct bytes){kept->data, kept->size});
    else
        has_lost_text = true;
    kept->size = 0;
}

static ssize_t keep(void *cookie, const char *text, size_t size)
{
    struct buffer *kept = cookie;
    pthread_mutex_lock(&lock);
    has_text = true;
    for (size_t done = 0, part; done < size; done += part) {
        part = min_u64(size - done, PIECE - kept->size);
        has_lost_text |= !buffer_append(kept, text + done, part);
        if (kept->size == PIECE)
            forward(kept);
    }
    pthread_mutex_unlock(&lock);
    return (ssize_t)size;
}

static bool capture(FILE **stream, struct buffer *kept)
{
    FILE *replacement = fopencookie(kept, "w", (cookie_io_functions_t){.write = keep});
    if (!replacement)
        return false;
    setvbuf(replacement, NULL, _IONBF, 0);
    *stream = replacement;
    return true;
}

bool console_capture(struct error *error)
{
    return (capture(&stdout, &printed) && capture(&stderr, &errors)) ||
           fail(error, "cannot take over the driver's output: %s", strerror(errno));
}

void console_forward(void)
{
    static const char loss[] = "vgpu: kernels printed far more than their buffer holds, and some "
                               "is lost. Raise cudaLimitPrintfFifoSize, or sync more often.\n";
    if (!has_text)
        return;
    pthread_mutex_lock(&lock);
    forward(&printed);
    forward(&errors);
    if (has_lost_text)
        send_text(true, (struct bytes){loss, sizeof loss - 1});
    has_lost_text = false;
    /* Only now, or another thread's reply could overtake the text. */
    has_text = false;
    pthread_mutex_unlock(&lock);
}

void console_forward_early(CUevent finished)
{
    if (outbox_empty() && backend.cuEventSynchronize(finished) == CUDA_SUCCESS)
        console_forward();
}
