#include "channel/loan.h"

uint32_t loan_borrower(uint64_t region_offset)
{
    return (uint32_t)(region_offset / MIB);
}

uint64_t loan_address(const struct channel *channel, uint64_t arena, unsigned place)
{
    return arena + channel_own_arena_size(channel) + place * loan_size(channel->region.size);
}

struct places loan_places(const struct channel *channel, uint64_t arena, uint64_t address,
                          uint64_t size)
{
    uint64_t base = loan_address(channel, arena, 0), unit = loan_size(channel->region.size);
    if (address + size <= base)
        return (struct places){0, 0};
    return (struct places){(max_u64(address, base) - base) / unit,
                           (address + size - 1 - base) / unit + 1};
}

bool loan_map(const struct region *unit, uint64_t address)
{
    if (region_map_over(unit, address))
        return true;
    loan_unmap(address, unit->size);
    return false;
}

void loan_unmap(uint64_t address, uint64_t size)
{
    addresses_vacate(address, size);
}
