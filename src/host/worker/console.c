#include "host/worker/console.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/buffer.h"
#include "generated/messages.h"
#include "host/worker/outbox.h"

/* What kernels print beyond this between two syncs is dropped, as it is from CUDA's own buffer. */
#define CAPACITY MIB

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer printed, errors;
static atomic_bool has_text;

static ssize_t keep(void *cookie, const char *text, size_t size)
{
    struct buffer *kept = cookie;
    pthread_mutex_lock(&lock);
    buffer_append(kept, text, min_u64(size, CAPACITY - kept->size));
    has_text = true;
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

static void forward(struct buffer *kept)
{
    if (!kept->size)
        return;
    struct writer notice;
    write_header(&notice, MESSAGE_OUTPUT, 0);
    encode_output_request(&notice,
                          &(struct output_request){kept == &errors, {kept->data, kept->size}});
    outbox_send(&notice);
    kept->size = 0;
}

void console_forward(void)
{
    if (!has_text)
        return;
    pthread_mutex_lock(&lock);
    forward(&printed);
    forward(&errors);
    /* Only now, or another thread's reply could overtake the text. */
    has_text = false;
    pthread_mutex_unlock(&lock);
}

void console_forward_early(CUevent finished)
{
    if (outbox_empty() && backend.cuEventSynchronize(finished) == CUDA_SUCCESS)
        console_forward();
}
