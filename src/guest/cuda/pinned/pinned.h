/*
 * Pinned host memory. It is carved from the arena while that is shared and has room. Otherwise it
 * is ordinary RAM whose copies the guest serves in stream order, as it does those of registered
 * memory. Managed memory is shared pinned memory by another name. The context in which it was made
 * owns it.
 */
#pragma once

#include "guest/cuda/memory/memory.h"

bool pinned_can_be_shared(void);

/* For a range that is not the device's. */
enum space pinned_classify(uint64_t address, uint64_t size);

/* False, leaving the facts alone, unless the address is in pinned or managed memory. */
bool pinned_describe(uint64_t address, struct pointer_facts *facts);

/*
 * Turns an address in pinned or registered memory into the one that kernels use, or says why there
 * is none. Leaves any other alone.
 */
CUresult pinned_find_on_device(uint64_t *address);

/* Before all of a pointer's attributes are read: gives registered memory its device address. */
void pinned_map_if_small(uint64_t address);

/*
 * After an illegal address, from any thread. True, with a sentence, if the cause is or may be host
 * memory that kernels cannot reach.
 */
bool pinned_explain_fault(const char *explanation, struct error *cause);

CUresult pinned_free_managed(uint64_t address);

/* The first comes before the worker closes the context, and the second after. NULL means all. */
void pinned_unregister_all(const struct context *context);
void pinned_forget_context(const struct context *context);
