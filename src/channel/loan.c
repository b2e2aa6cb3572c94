#include "channel/loan.h"

#include <sys/mman.h>

/* A huge page. */
#define SMALLEST_LOAN (2 * MIB)

uint64_t loan_size(uint64_t region_size)
{
    return min_u64(align_up(region_size / 4, SMALLEST_LOAN), CHANNEL_SPARSE_REGION / MOST_LOANS);
}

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

static bool map_at(uint64_t address, int access, int flags, const struct region *region)
{
    void *start =
        mmap((void *)address, region->size, access, flags, region->fd, (off_t)region->offset);
    if (start != (void *)address) {
        if (start != MAP_FAILED)
            munmap(start, region->size);
        return false;
    }
    madvise(start, region->size, MADV_DONTFORK);
    madvise(start, region->size, MADV_DONTDUMP);
    return true;
}

static bool map_nothing(uint64_t address, uint64_t size, int how)
{
    return map_at(address, PROT_NONE, how | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                  &(struct region){-1, 0, size});
}

bool loan_set_aside(uint64_t address, uint64_t size)
{
    return map_nothing(address, size, MAP_FIXED_NOREPLACE);
}

bool loan_map(const struct region *unit, uint64_t address)
{
    if (map_at(address, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, unit))
        return true;
    /* The failure may have left a hole. */
    loan_unmap(address, unit->size);
    return false;
}

void loan_unmap(uint64_t address, uint64_t size)
{
    map_nothing(address, size, MAP_FIXED);
}
