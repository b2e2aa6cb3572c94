#include "fuzz.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
void __sanitizer_report_error_summary(const char *summary);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    fuzz_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one((struct input){data, size});
    return 0;
}

void add_seed(const void *data, size_t size)
{
    static unsigned count;
    const char *folder = getenv("VGPU_FUZZ_SEEDS");
    if (!folder)
        return;
    char *path;
    REQUIRE(asprintf(&path, "%s/seed-%u", folder, count++) > 0);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    free(path);
}

void add_built_seed(struct buffer *seed)
{
    add_seed(seed->data, seed->size);
    buffer_free(seed);
}

void put_number(struct buffer *seed, uint64_t value, size_t size)
{
    put_bytes(seed, &value, size);
}

void put_bytes(struct buffer *seed, const void *data, size_t size)
{
    REQUIRE(buffer_append(seed, data, size));
}

struct input take_bytes(struct input *input, size_t size)
{
    struct input taken = {input->data, min_u64(size, input->size)};
    input->data += taken.size;
    input->size -= taken.size;
    return taken;
}

uint64_t take_number(struct input *input, size_t size)
{
    uint64_t value = 0;
    struct input taken = take_bytes(input, size);
    memcpy(&value, taken.data, taken.size);
    return value;
}

char *copy_as_text(struct input input)
{
    char *text = malloc(input.size + 1);
    REQUIRE(text);
    memcpy(text, input.data, input.size);
    text[input.size] = '\0';
    return text;
}

void broken(const char *file, int line, const char *invariant)
{
    char text[1024];
    snprintf(text, sizeof text, "%s:%d: this does not hold: %s", file, line, invariant);
    /* The target's own stderr is closed, and the sanitizers' is not. */
    __sanitizer_report_error_summary(text);
    abort();
}

void require_reason(const struct error *error)
{
    size_t length = strnlen(error->text, sizeof error->text);
    REQUIRE(length > 0 && length < sizeof error->text);
}

unsigned count_descriptors(void)
{
    struct pollfd fds[256];
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = (struct pollfd){.fd = (int)i};
    while (poll(fds, COUNT_OF(fds), 0) < 0)
        REQUIRE(errno == EINTR);
    unsigned count = 0;
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        count += !(fds[i].revents & POLLNVAL);
    return count;
}
