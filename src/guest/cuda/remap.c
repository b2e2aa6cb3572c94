#include "guest/cuda/remap.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "guest/cuda/session.h"

bool remap_is_possible(uint64_t address, uint64_t size)
{
    FILE *maps = (address | size) % CHANNEL_PAGE ? NULL : fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    uint64_t covered = address;
    char *line = NULL;
    size_t capacity = 0;
    while (covered < address + size && getline(&line, &capacity, maps) > 0) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        if (start <= covered && covered < end && !strncmp(rest, " rw-p", 5))
            covered = end;
    }
    free(line);
    fclose(maps);
    return covered >= address + size;
}

/* Fills the new pages elsewhere first, so that a failure leaves the old ones in place. */
static bool replace(uint64_t address, uint64_t size, void *pages)
{
    if (pages == MAP_FAILED)
        return false;
    memcpy(pages, (const void *)address, size);
    if (mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)address) != MAP_FAILED)
        return true;
    munmap(pages, size);
    return false;
}

bool remap_into_arena(uint64_t address, uint64_t size, uint64_t arena_address)
{
    const struct region *region = &session.channel.region;
    uint64_t offset = region->offset + CHANNEL_ARENA_OFFSET + (arena_address - session.arena);
    if (!replace(address, size,
                 mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, region->fd, (off_t)offset)))
        return false;
    /* A forked child would otherwise write into its parent's memory. */
    madvise((void *)address, size, MADV_DONTFORK);
    return true;
}

bool remap_out_of_arena(uint64_t address, uint64_t size)
{
    return replace(address, size,
                   mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}
