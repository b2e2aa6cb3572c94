#include "guest/cuda/pinned/arena.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "guest/core/session.h"
#include "guest/cuda/pinned/arena_loans.h"

/*
 * A sparse heap is accessible only where it is in use, or mlockall would fill all of it with the
 * host's RAM. It opens in steps, so that small blocks do not use up the program's mappings.
 */
#define OPENING_STEP MIB

static struct range_map blocks;

static bool is_over_pci(void)
{
    return session.channel.flags & CHANNEL_POLLED;
}

const char *arena_obstacle(void)
{
    if (session.channel.flags & CHANNEL_PRIVATE_ARENA)
        return "this link shares no memory with the host (it is TLS, vsock, or PCI without the "
               "guest module). Copy the data to the device, or use PCI with the module";
    if (session.channel.flags & CHANNEL_SLOW_ARENA)
        return "this PCI link is mapped uncached. Copy the data to the device, or load the guest "
               "module vgpu_guest";
    if (!shortcut_is_on(SHORTCUT_ZERO_COPY))
        return "VGPU_DISABLE has switched zero-copy off on this link. Copy the data to the device, "
               "or unset it";
    return NULL;
}

const char *arena_why_full(void)
{
    return is_over_pci()
               ? "the pinned heap of the PCI link is full. Pin less, or enlarge its region"
               : "the pinned heap of this link is full. Pin less";
}

const char arena_why_refused[] = "the host would pin no more, as when the tenant is at its "
                                 "--host-memory limit. Pin less, or have that limit raised";

bool arena_map(uint64_t address)
{
    const struct channel *channel = &session.channel;
    /* A PCI file is no larger than its owner chose, and its pages may be too large to divide. */
    if (is_over_pci())
        return channel_map_arena(channel, address, PROT_READ | PROT_WRITE);
    if (!channel_map_arena(channel, address, PROT_NONE))
        return false;
    if (mprotect((void *)address, channel_bulk_size(channel), PROT_READ | PROT_WRITE) == 0)
        return true;
    munmap((void *)address, channel_arena_size(channel));
    return false;
}

void arena_discard(uint64_t address, uint64_t size)
{
    if (madvise((void *)address, size, MADV_REMOVE) < 0 && errno == EINVAL &&
        munlock((void *)address, size) == 0)
        madvise((void *)address, size, MADV_REMOVE);
}

static uint64_t step_below(uint64_t address)
{
    return address - address % OPENING_STEP;
}

static uint64_t step_above(uint64_t address)
{
    return min_u64(align_up(address, OPENING_STEP),
                   session.arena + channel_arena_size(&session.channel));
}

static bool open_steps(const struct range *range)
{
    uint64_t start = step_below(range->start), end = step_above(range->start + range->size);
    return is_over_pci() || mprotect((void *)start, end - start, PROT_READ | PROT_WRITE) == 0;
}

/* Those of a former block, which no other is using. */
static void close_steps(const struct range *range)
{
    uint64_t start = step_below(range->start), end = step_above(range->start + range->size);
    if (range_map_overlap(&blocks, start, OPENING_STEP))
        start += OPENING_STEP;
    if (range_map_overlap(&blocks, step_below(end - 1), OPENING_STEP))
        end = step_below(end - 1);
    if (is_over_pci() || start >= end)
        return;
    /* The worker clears only what was pinned, and mlockall fills the rest of a step too. */
    arena_discard(start, end - start);
    mprotect((void *)start, end - start, PROT_NONE);
}

bool arena_contains(uint64_t address)
{
    return range_within(address, 1, session.arena, channel_arena_size(&session.channel));
}

struct block *arena_take(uint64_t size)
{
    struct block *block = malloc(sizeof *block);
    if (!block)
        return NULL;
    *block = (struct block){.range.size = size, .users = 1};
    uint64_t bulk_size = channel_bulk_size(&session.channel);
    if (!range_map_place(&blocks, &block->range, session.arena + bulk_size,
                         channel_arena_size(&session.channel) - bulk_size, CHANNEL_PAGE)) {
        free(block);
        return NULL;
    }
    if (open_steps(&block->range) && loans_cover(block->range.start, size))
        return block;
    arena_give_back(block);
    return NULL;
}

void arena_give_back(struct block *block)
{
    if (--block->users)
        return;
    range_map_remove(&blocks, &block->range);
    close_steps(&block->range);
    free(block);
    loans_return_unused(&blocks);
}

static off_t offset_of(uint64_t address)
{
    return (off_t)(session.channel.region.offset + CHANNEL_ARENA_OFFSET + address - session.arena);
}

uint64_t arena_run_size(uint64_t address, uint64_t size)
{
    return loans_region_at(address, size).size;
}

void *arena_map_again(uint64_t address, uint64_t size)
{
    struct region file = loans_region_at(address, size);
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd, (off_t)file.offset);
    /* A child gets a copy instead (fork.c). */
    if (pages != MAP_FAILED)
        madvise(pages, size, MADV_DONTFORK);
    return pages;
}

void arena_copy_out(void *target, uint64_t address, uint64_t size)
{
    /* Looking for the end of the data costs as much as there is of it, so a step is taken whole. */
    const uint64_t step = 256 * KIB;
    for (uint64_t at = 0; at < size; at += step) {
        if (!is_over_pci() && size > step) {
            off_t data = lseek(session.channel.region.fd, offset_of(address + at), SEEK_DATA);
            if (data >= 0)
                at = min_u64(data - offset_of(address), size);
            else if (errno == ENXIO)
                return;
        }
        memcpy((uint8_t *)target + at, (const void *)(address + at), min_u64(step, size - at));
    }
}
