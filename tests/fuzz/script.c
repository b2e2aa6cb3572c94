#include "script.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "channel/channel.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed);

enum {
    HEADER_SIZE = 6,
    MOST_MESSAGES = 2048,
    LONGEST_BURST = 128,
    LARGEST_MESSAGE = 2048,
    LONGEST_FIELDS = 1024, /* a described call has this much, with its settings or descriptors */
};

struct messages {
    struct input items[MOST_MESSAGES];
    size_t count;
};

/* One of each kind that the recordings hold, to put into other scripts. */
static struct buffer specimens;
static bool bursts;

struct input take_message(struct input *script)
{
    return take_bytes(script, take_number(script, 2) % LARGEST_MESSAGE);
}

struct setting take_setting(struct input *script)
{
    struct input first = take_message(script);
    struct setting setting = {take_number(&first, 1) & (CHANNEL_PRIVATE_ARENA | CHANNEL_SLOW_ARENA),
                              ""};
    memcpy(setting.scene, first.data, min_u64(first.size, sizeof setting.scene - 1));
    return setting;
}

void put_message(struct buffer *script, struct input message)
{
    put_number(script, message.size, 2);
    put_bytes(script, message.data, message.size);
}

static void split(struct input script, struct messages *messages)
{
    for (messages->count = 0; script.size && messages->count < MOST_MESSAGES;)
        messages->items[messages->count++] = take_message(&script);
}

static void keep_specimen(struct input message)
{
    for (struct input rest = {specimens.data, specimens.size}; rest.size;) {
        struct input kept = take_message(&rest);
        if (kept.size == message.size && !memcmp(kept.data, message.data, 2))
            return;
    }
    put_message(&specimens, message);
}

static void put_recording(struct buffer *script, const char *path, const char *ring)
{
    char event[16], digits[2 * LARGEST_MESSAGE];
    FILE *file = fopen(path, "r");
    REQUIRE(file);
    while (fscanf(file, "%15s %4095s", event, digits) == 2) {
        uint8_t bytes[LARGEST_MESSAGE];
        struct input message = {bytes, strcspn(digits, "+") / 2};
        for (size_t i = 0; i < message.size; i++)
            bytes[i] = strtoul((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
        if (!strcmp(event, ring)) {
            put_message(script, message);
            keep_specimen(message);
        }
    }
    fclose(file);
}

void add_recordings(const char *ring)
{
    bursts = !strcmp(ring, "command");
    glob_t found;
    REQUIRE(glob(RECORDINGS "/*.stream", 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *scene = strrchr(found.gl_pathv[i], '/') + 1;
        size_t length = strcspn(scene, ".");
        struct buffer seed = {0};
        put_number(&seed, 1 + length, 2);
        put_number(&seed, strstr(scene, "shared-") ? 0 : CHANNEL_PRIVATE_ARENA, 1);
        put_bytes(&seed, scene, length);
        put_recording(&seed, found.gl_pathv[i], ring);
        add_built_seed(&seed);
    }
    globfree(&found);
}

void add_script(struct buffer *script)
{
    struct input rest = {script->data, script->size};
    for (take_setting(&rest); rest.size;)
        keep_specimen(take_message(&rest));
    add_built_seed(script);
}

static size_t below(size_t limit, unsigned *seed)
{
    return limit ? (size_t)rand_r(seed) % limit : 0;
}

/* A small id, a boundary, a step from the old value, or a field of another message. */
static uint64_t pick_value(uint64_t old, const struct messages *messages, unsigned *seed)
{
    uint64_t power = UINT64_C(1) << below(64, seed);
    struct input other = messages->items[below(messages->count, seed)];
    take_bytes(&other, HEADER_SIZE + 4 * below(other.size / 4 + 1, seed));
    const uint64_t values[] = {below(8, seed), below(8, seed), power,       power - 1,
                               -power,         old + power,    old - power, take_number(&other, 8)};
    return values[below(COUNT_OF(values), seed)];
}

static void change_field(uint8_t *bytes, size_t size, const struct messages *messages,
                         unsigned *seed)
{
    size_t at = HEADER_SIZE + 4 * below(min_u64(size, LONGEST_FIELDS) / 4 + 1, seed);
    if (below(4, seed) == 0)
        at = below(size + 1, seed);
    size_t width = below(2, seed) ? 4 : 8;
    if (at + width > size)
        return;
    uint64_t value =
        pick_value(take_number(&(struct input){bytes + at, width}, width), messages, seed);
    memcpy(bytes + at, &value, width);
}

/* Most changes keep the size, since a message of another size ends the session. */
static struct input change(struct input message, const struct messages *messages, unsigned *seed)
{
    static uint8_t bytes[LARGEST_MESSAGE];
    memcpy(bytes, message.data, message.size);
    size_t choice = below(8, seed);
    if (choice == 0 || !message.size)
        message.size = LLVMFuzzerMutate(bytes, message.size, sizeof bytes - 1);
    else if (choice <= 2)
        LLVMFuzzerMutate(bytes, message.size, message.size);
    else
        change_field(bytes, message.size, messages, seed);
    return (struct input){bytes, message.size};
}

/* A fork costs as much as hundreds of commands, and a refused command ends nothing. */
static void put_burst(struct buffer *script, const struct messages *messages,
                      const struct messages *others, unsigned *seed)
{
    for (size_t count = below(LONGEST_BURST, seed); count > 0; count--) {
        const struct messages *source = below(4, seed) ? messages : others;
        struct input message = source->items[below(source->count, seed)];
        uint8_t bytes[LONGEST_FIELDS];
        if (message.data == messages->items[0].data || message.size > sizeof bytes)
            continue;
        memcpy(bytes, message.data, message.size);
        for (size_t changes = below(4, seed); changes > 0; changes--)
            change_field(bytes, message.size, messages, seed);
        put_message(script, (struct input){bytes, message.size});
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed)
{
    static struct messages messages, others;
    split((struct input){data, size}, &messages);
    split((struct input){specimens.data, specimens.size}, &others);
    if (!messages.count)
        return LLVMFuzzerMutate(data, size, limit);
    /* The later of two, as a fault in the handshake hides all that follows. */
    size_t chosen = below(messages.count, &seed), choice = below(8, &seed);
    chosen = max_u64(chosen, below(messages.count, &seed));
    struct buffer script = {0};
    for (size_t i = 0; i < messages.count; i++) {
        const struct messages *source = choice == 0 ? &messages : &others;
        if (i == chosen && bursts && below(2, &seed))
            put_burst(&script, &messages, &others, &seed);
        if (i == chosen && choice <= 2)
            put_message(&script, source->items[below(source->count, &seed)]);
        if (i != chosen || choice <= 2)
            put_message(&script, messages.items[i]);
        else if (choice > 3)
            put_message(&script, change(messages.items[i], &messages, &seed));
    }
    if (script.size && script.size <= limit)
        memcpy(data, script.data, size = script.size);
    buffer_free(&script);
    return size;
}
