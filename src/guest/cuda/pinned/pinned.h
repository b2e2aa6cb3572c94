/*
 * Pinned host memory. It is carved from the arena while that is shared and has room. Otherwise it
 * is ordinary RAM whose copies the guest serves in stream order, as it does those of registered
 * memory. Managed memory is shared pinned memory by another name. The context in which it was made
 * owns it.
 */
#pragma once

#include <cuda.h>
#include <stdint.h>

CUresult pinned_free_managed(uint64_t address);
