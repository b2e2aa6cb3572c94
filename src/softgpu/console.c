#include "softgpu/console.h"

#include <stdio.h>

#include "base/buffer.h"

/* The default size of CUDA's own buffer. */
#define CAPACITY MIB

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer printed[MOST_SOFTWARE_DEVICES], assertions[MOST_SOFTWARE_DEVICES];

static void keep(struct buffer *kept, const char *text, size_t length)
{
    pthread_mutex_lock(&lock);
    buffer_append(kept, text, min_u64(length, CAPACITY - kept->size));
    pthread_mutex_unlock(&lock);
}

void console_print(void *device, const char *text, size_t length)
{
    keep(&printed[((struct device *)device)->ordinal], text, length);
}

void console_print_assertion(void *device, const char *text, size_t length)
{
    keep(&assertions[((struct device *)device)->ordinal], text, length);
}

static void write_out(struct buffer *kept, FILE *stream)
{
    if (!kept->size)
        return;
    fwrite(kept->data, 1, kept->size, stream);
    fflush(stream);
    buffer_free(kept);
}

void console_flush(const struct context *context)
{
    pthread_mutex_lock(&lock);
    write_out(&printed[context->device->ordinal], stdout);
    write_out(&assertions[context->device->ordinal], stderr);
    pthread_mutex_unlock(&lock);
}

CUresult console_flush_current(CUresult result)
{
    struct context *context;
    if (!result && !context_current(&context))
        console_flush(context);
    return result;
}
