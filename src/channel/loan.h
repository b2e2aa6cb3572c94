/*
 * Pinned memory on loan, for channels that lie side by side in one file (CHANNEL_LOANS).
 *
 * The file has a common heap of equal units. Such a channel's arena ends in MOST_LOANS places, each
 * as large as a unit, where nothing is mapped at first. A program asks its agent for a unit to put
 * in a place, and the agent notes that in a table that programs cannot reach. The worker looks
 * there, and maps the same unit in the same place.
 */
#pragma once

#include "channel/channel.h"

/* The table has an entry for each unit's offset in the file. */
#define LOAN_TABLE_OFFSET (8 * KIB)
/* Workers' locks lie far past the file's end, apart from those of an agent that maps it too. */
#define WORKER_LOCKS (UINT64_C(1) << 62)

struct loan {
    _Alignas(8) uint32_t borrower; /* 0 if the unit is clear, and free */
    uint32_t place;
};

/* From a program to its agent, which answers either kind with a grant or a refusal. */
struct loan_request {
    enum {
        LOAN_BORROW = 1,
        LOAN_RETURN
    } kind;
    uint32_t place;
};

uint32_t loan_borrower(uint64_t region_offset);

struct places {
    unsigned first, end;
};

/* Those that a range touches, which lies in the arena and is not empty. */
struct places loan_places(const struct channel *channel, uint64_t arena, uint64_t address,
                          uint64_t size);
uint64_t loan_address(const struct channel *channel, uint64_t arena, unsigned place);

/* The caller keeps the descriptor. A place stays set aside, whether or not it holds a unit. */
bool loan_map(const struct region *unit, uint64_t address);
void loan_unmap(uint64_t address, uint64_t size);
