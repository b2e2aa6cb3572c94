/*
 * Pinned host memory. It is carved from the arena while that is shared and has room. Otherwise, and
 * for registered memory, it is ordinary RAM whose copies the guest serves in stream order.
 * Managed memory is shared pinned memory by another name. The context in which it was made owns it.
 */
#pragma once

#include "guest/cuda/memory.h"

bool pinned_can_be_shared(void);

/* For a range that is not the device's. */
enum space pinned_classify(uint64_t address, uint64_t size);

/* False, leaving the facts alone, unless the address is in pinned or managed memory. */
bool pinned_describe(uint64_t address, struct pointer_facts *facts);

CUresult pinned_free_managed(uint64_t address);

/* Before the worker closes the context, which wipes the pages that it had in the arena. */
void pinned_unregister_all(const struct context *context);
void pinned_forget_context(const struct context *context);
