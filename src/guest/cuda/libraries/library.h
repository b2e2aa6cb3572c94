/* The described libraries that this process has agreed on with its worker. They are never freed. */
#pragma once

#include "guest/core/context.h"
#include "protocol/description.h"

struct opened_library {
    struct opened_library *next;
    const struct described_library *description;
    uint32_t number; /* the worker's */
    uint8_t missing[MOST_HOST_FUNCTIONS / 8];
};

/* NULL until it has been opened. */
const struct opened_library *library_opened(const struct described_library *description);

/* Has the host load it. It gives up the lock meanwhile. */
CUresult library_open(const struct described_library *description, struct context *context);

/* Whether the host's library has all that the call needs. If not, it says what is missing. */
bool library_offers(const struct opened_library *library, const struct described_call *call);
