/*
 * Registering a program's own memory, and giving host memory its device address.
 *
 * Under unified addressing all registered memory is mapped, whatever its flags. But programs
 * register whole models only to copy them. So without the flag, pages move when their address is
 * first asked for, which no thread, stream or capture can notice.
 */
#pragma once

#include "guest/core/context.h"

/*
 * Turns an address in pinned or registered memory into the one that kernels use, or says why there
 * is none. Leaves any other alone. Like the others here, it may give up the lock.
 */
CUresult pinned_find_on_device(uint64_t *address);

/* Before all of a pointer's attributes are read: gives registered memory its device address. */
void pinned_map_if_small(uint64_t address);

/* In this context, or in all if it is NULL. */
void pinned_unregister_all(const struct context *context);
