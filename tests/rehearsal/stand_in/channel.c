#include "channel.h"

#include <stdlib.h>

#include "board.h"
#include "compute_engine.h"
#include "copy_engine.h"
#include "engine.h"
#include "interrupts.h"
#include "semaphore.h"

enum {
    QUEUE_GET = 0x88 / 4, /* words of the control page */
    QUEUE_PUT = 0x8c / 4,
    ENTRY_SETS_BASE = 4,
    COPY_SUBCHANNEL = 4,
};

enum method {
    INTERRUPT = 0x20,
    SEMAPHORE_LOWER = 0x5c,
    SEMAPHORE_UPPER = 0x60,
    PAYLOAD_LOWER = 0x64,
    PAYLOAD_UPPER = 0x68,
    SEMAPHORE_EXECUTE = 0x6c,
    FIRST_OF_AN_ENGINE = 0x100,
};

/* How a header's words go to methods. */
enum stepping {
    NEXT_METHOD_EACH = 1,
    SAME_METHOD = 3,
    IMMEDIATE = 4,
    NEXT_METHOD_ONCE = 5,
};

enum semaphore_operation {
    AWAIT_EQUAL,
    RELEASE,
    AWAIT_AT_LEAST,
    AWAIT_AT_LEAST_CIRCULAR,
    AWAIT_ANY_BIT,
    AWAIT_ANY_BIT_CLEAR,
    REDUCE,
};

struct channel {
    struct list link;
    uint64_t queue, base;
    uint32_t length, next_entry;
    struct memory *control_memory, *errors;
    bool has_faulted;
    _Atomic uint32_t *control;

    uint64_t next_word;
    uint32_t words_left; /* in the buffer */
    struct header {
        enum stepping stepping;
        unsigned subchannel, method, words_left;
    } header;
    struct registers own, compute, copy;
};

static struct list channels = {&channels, &channels};

struct channel *channel_create(uint64_t queue, uint32_t length, struct memory *control,
                               uint64_t control_offset, struct memory *errors)
{
    struct channel *channel = calloc(1, sizeof *channel);
    if (!channel)
        give_up("out of memory");
    channel->queue = queue;
    channel->length = length;
    channel->control_memory = memory_hold(control);
    channel->errors = memory_hold(errors);
    channel->control = (void *)(control->bytes + control_offset);
    channel->control[QUEUE_GET] = channel->control[QUEUE_PUT] = 0;
    list_append(&channels, &channel->link);
    engine_start();
    return channel;
}

void channel_destroy(struct channel *channel)
{
    list_remove(&channel->link);
    memory_release(channel->control_memory);
    memory_release(channel->errors);
    free(channel);
}

/* False if it has to wait. */
static bool execute_semaphore(const struct registers *registers, uint32_t word)
{
    bool is_wide = bits(word, 24, 24);
    uint64_t mask = is_wide ? UINT64_MAX : UINT32_MAX;
    struct semaphore semaphore = {
        .address = register_pair(registers, SEMAPHORE_UPPER, SEMAPHORE_LOWER),
        .payload = register_pair(registers, PAYLOAD_UPPER, PAYLOAD_LOWER) & mask,
        .is_wide = is_wide,
        .has_time = bits(word, 25, 25),
    };
    uint64_t value = semaphore_read(&semaphore);
    switch (bits(word, 2, 0)) {
    case AWAIT_EQUAL:
        return value == semaphore.payload;
    case AWAIT_AT_LEAST:
        return value >= semaphore.payload;
    case AWAIT_AT_LEAST_CIRCULAR:
        return ((value - semaphore.payload) & mask) <= mask / 2;
    case AWAIT_ANY_BIT:
        return value & semaphore.payload;
    case AWAIT_ANY_BIT_CLEAR:
        return ~(value | semaphore.payload) & mask;
    case REDUCE:
        semaphore.reduction = reduction_of_channel(bits(word, 30, 27));
        break;
    default:
        break;
    }
    semaphore_release(&semaphore);
    return true;
}

/* False if it has to wait. */
static bool execute(struct channel *channel, uint32_t word)
{
    unsigned method = channel->header.method;
    struct registers *registers = method < FIRST_OF_AN_ENGINE ? &channel->own
                                  : channel->header.subchannel == COPY_SUBCHANNEL
                                      ? &channel->copy
                                      : &channel->compute;
    registers->words[method / 4] = word;
    if (method == SEMAPHORE_EXECUTE && !execute_semaphore(registers, word))
        return false;
    trace("channel %p, subchannel %u: %#x = %#x\n", (void *)channel, channel->header.subchannel,
          method, word);
    if (method == INTERRUPT)
        interrupts_raise();
    else if (registers == &channel->copy)
        copy_engine_execute(registers, method, word);
    else if (registers == &channel->compute)
        compute_engine_execute(registers, method, word);
    return true;
}

static bool consume(struct channel *channel, uint32_t word)
{
    struct header *header = &channel->header;
    if (!header->words_left) {
        *header = (struct header){bits(word, 31, 29), bits(word, 15, 13), 4 * bits(word, 11, 0), 0};
        if (header->stepping == IMMEDIATE)
            return execute(channel, bits(word, 28, 16));
        if (header->stepping == NEXT_METHOD_EACH || header->stepping == SAME_METHOD ||
            header->stepping == NEXT_METHOD_ONCE)
            header->words_left = bits(word, 28, 16);
        return true;
    }
    if (!execute(channel, word))
        return false;
    header->words_left--;
    if (header->stepping != SAME_METHOD)
        header->method += 4;
    if (header->stepping == NEXT_METHOD_ONCE)
        header->stepping = SAME_METHOD;
    return true;
}

static bool fetch_entry(struct channel *channel)
{
    if (channel->next_entry == channel->control[QUEUE_PUT])
        return false;
    uint64_t entry = *(uint64_t *)gpu_bytes(channel->queue + 8 * channel->next_entry, 8);
    channel->next_entry = (channel->next_entry + 1) % channel->length;
    channel->control[QUEUE_GET] = channel->next_entry;
    channel->words_left = bits(entry, 62, 42);
    if (channel->words_left)
        channel->next_word =
            channel->base | (uint64_t)bits(entry, 39, 8) << 8 | bits(entry, 7, 2) << 2;
    else if (bits(entry, 39, 32) == ENTRY_SETS_BASE)
        channel->base = (uint64_t)bits(entry, 24, 8) << 40;
    return true;
}

static bool advance(struct channel *channel)
{
    bool moved = false;
    while (channel->words_left || fetch_entry(channel)) {
        const uint32_t *words =
            channel->words_left ? gpu_bytes(channel->next_word, 4 * channel->words_left) : NULL;
        for (; channel->words_left; channel->words_left--, channel->next_word += 4) {
            if (channel->has_faulted || !consume(channel, *words++))
                return moved;
            moved = true;
        }
    }
    return moved;
}

bool channels_advance(void)
{
    bool moved = false;
    FOR_EACH (struct channel, channel, &channels)
        moved |= !channel->has_faulted && advance(channel);
    return moved;
}

void channels_fault(void)
{
    const uint32_t page_fault = 31;
    FOR_EACH (struct channel, channel, &channels) {
        struct notice {
            uint64_t time;
            uint32_t error;
            uint16_t engine, status;
        } *notice = (void *)channel->errors->bytes;
        *notice = (struct notice){.error = page_fault, .engine = 1, .status = UINT16_MAX};
        channel->has_faulted = true;
    }
    interrupts_raise_all();
}
