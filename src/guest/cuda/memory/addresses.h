/*
 * Agrees with the worker on where the arena, the device's window, and pinned memory that is not
 * shared lie. All last for good.
 */
#pragma once

#include <cuda.h>
#include <stdbool.h>

CUresult addresses_agree(void);

/* In a forked child that is to connect anew. */
void addresses_forget(void);

bool addresses_are_for_private_pins(uint64_t address);

/* Ordinary RAM, in whole pages, where the worker has nothing. 0 if there is none. */
uint64_t addresses_map_private_pin(uint64_t size);

/* Gives up the lock, as gigabytes take long to free. */
void addresses_unmap_private_pin(uint64_t address);
