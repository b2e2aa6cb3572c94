/* Registers parts of the channel's arena with the driver. A context owns what was pinned in it. */
#pragma once

#include "host/worker/core/call.h"

bool arena_is_pinned(uint64_t address, uint64_t size);

/* Whether kernels reach any memory that the guest copies to by itself. From any thread. */
bool arena_has_registered_memory(void);

/* Checks a slot of the bulk area, which is pinned on first use. It may return STATUS_MUST_WAIT. */
CUresult arena_use_slot(struct call *call, uint64_t slot, uint64_t size);
