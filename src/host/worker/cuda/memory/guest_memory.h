/* All the memory that a guest may name. The driver would take any other for the worker's own. */
#pragma once

#include "base/range_map.h"
#include "base/rows.h"

bool rows_are_guests(const struct rows *rows);

/* For what the driver has placed outside the window. False if it overlaps an earlier range. */
bool guest_memory_add(struct range *range);
void guest_memory_remove(struct range *range);

/* Until this changes, nothing of the worker's can come to lie where the guest had memory. */
uint64_t guest_memory_removals(void);
