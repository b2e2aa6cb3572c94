/* A channel: a queue of command buffers, whose methods each set a register of one of its engines.
 */
#pragma once

#include "base/list.h"
#include "memory.h"

/* A method is the offset of its register. */
struct registers {
    uint32_t words[0x1000];
    uint64_t inline_done; /* bytes of the upload that is under way */
    uint64_t feed;        /* where its words come from */
};

static inline uint32_t register_get(const struct registers *registers, unsigned method)
{
    return registers->words[method / 4];
}

static inline uint64_t register_pair(const struct registers *registers, unsigned upper,
                                     unsigned lower)
{
    return (uint64_t)register_get(registers, upper) << 32 | register_get(registers, lower);
}

static inline uint32_t bits(uint64_t word, unsigned highest, unsigned lowest)
{
    return word >> lowest & ((UINT64_C(2) << (highest - lowest)) - 1);
}

/* The control page is where the driver says how far it has filled the queue. */
struct channel *channel_create(uint64_t queue, uint32_t length, struct memory *control,
                               uint64_t control_offset, struct memory *errors);
void channel_destroy(struct channel *channel);

/* Runs each until it is empty or waits for a semaphore. True if any has moved. */
bool channels_advance(void);

/* Stops them all for good, and tells the driver, which calls it a failed launch. */
void channels_fault(void);
