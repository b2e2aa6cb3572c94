#include "softgpu/driver/core/console.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

struct kept_text {
    struct buffer text;
    uint64_t overwritten;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct console {
    struct kept_text printed, assertions;
    size_t capacity;
} consoles[MOST_SOFTWARE_DEVICES];

void console_resize(const struct device *device, size_t capacity)
{
    pthread_mutex_lock(&lock);
    consoles[device->ordinal].capacity = capacity;
    pthread_mutex_unlock(&lock);
}

/* CUDA's buffer is circular, so the oldest text goes. What stays begins with a whole line. */
static void shrink_to(struct kept_text *kept, size_t capacity)
{
    struct buffer *text = &kept->text;
    if (text->size <= capacity)
        return;
    size_t excess = text->size - capacity;
    const uint8_t *line_end = memchr(text->data + excess - 1, '\n', capacity);
    if (line_end)
        excess = (size_t)(line_end + 1 - text->data);
    text->size -= excess;
    memmove(text->data, text->data + excess, text->size);
    kept->overwritten += excess;
}

static void keep(const struct console *console, struct kept_text *kept, const char *text,
                 size_t length)
{
    pthread_mutex_lock(&lock);
    if (!buffer_append(&kept->text, text, length))
        kept->overwritten += length;
    /* With some slack, so that the text is not moved for each line. */
    if (kept->text.size > console->capacity + console->capacity / 8)
        shrink_to(kept, console->capacity);
    pthread_mutex_unlock(&lock);
}

void console_print(void *device, const char *text, size_t length)
{
    struct console *console = &consoles[((struct device *)device)->ordinal];
    keep(console, &console->printed, text, length);
}

void console_print_assertion(void *device, const char *text, size_t length)
{
    struct console *console = &consoles[((struct device *)device)->ordinal];
    keep(console, &console->assertions, text, length);
}

static void write_out(struct kept_text *kept, size_t capacity, FILE *stream)
{
    shrink_to(kept, capacity);
    if (kept->text.size) {
        fwrite(kept->text.data, 1, kept->text.size, stream);
        fflush(stream);
        buffer_free(&kept->text);
    }
    if (kept->overwritten)
        fprintf(stderr,
                "vgpu: kernels printed more than their buffer of %zu bytes holds, and the oldest "
                "%" PRIu64 " bytes are lost. Raise cudaLimitPrintfFifoSize, or sync more often.\n",
                capacity, kept->overwritten);
    kept->overwritten = 0;
}

void console_flush(const struct device *device)
{
    struct console *console = &consoles[device->ordinal];
    pthread_mutex_lock(&lock);
    write_out(&console->printed, console->capacity, stdout);
    write_out(&console->assertions, console->capacity, stderr);
    pthread_mutex_unlock(&lock);
}
