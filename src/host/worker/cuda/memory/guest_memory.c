#include "host/worker/cuda/memory/guest_memory.h"

#include "host/worker/cuda/memory/arena.h"
#include "host/worker/cuda/memory/window.h"

static struct range_map added;
static uint64_t removals;

bool guest_memory_add(struct range *range)
{
    if (range_map_overlap(&added, range->start, range->size))
        return false;
    range_map_insert(&added, range);
    return true;
}

void guest_memory_remove(struct range *range)
{
    range_map_remove(&added, range);
    removals++;
}

uint64_t guest_memory_removals(void)
{
    return removals;
}

static bool was_added(uint64_t address, uint64_t size)
{
    const struct range *range = range_map_next(&added, address);
    return range && range_within(address, size, range->start, range->size);
}

bool rows_are_guests(const struct rows *rows)
{
    uint64_t extent = rows_extent(rows);
    return extent && (window_contains(rows->address, extent) ||
                      arena_is_pinned(rows->address, extent) || was_added(rows->address, extent));
}
