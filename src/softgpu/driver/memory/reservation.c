#include "softgpu/driver/memory/reservation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "softgpu/driver/core/log.h"

static struct range_map reservations;

static uint8_t *map_nothing(uint64_t hint, uint64_t size)
{
    void *start =
        mmap((void *)hint, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static uint8_t *map_aligned(uint64_t size, uint64_t alignment)
{
    uint8_t *start = size + alignment > size ? map_nothing(0, size + alignment) : NULL;
    if (!start)
        return NULL;
    uint64_t skipped = align_up((uintptr_t)start, alignment) - (uintptr_t)start;
    if (skipped)
        munmap(start, skipped);
    munmap(start + skipped + size, alignment - skipped);
    return start + skipped;
}

static uint8_t *map_near(uint64_t hint, uint64_t size, uint64_t alignment)
{
    uint8_t *start = hint && hint % alignment == 0 ? map_nothing(hint, size) : NULL;
    if (start && (uintptr_t)start == hint)
        return start;
    if (start)
        munmap(start, size);
    return map_aligned(size, alignment);
}

struct reservation *reservation_create(uint64_t size, uint64_t alignment, uint64_t hint)
{
    size = align_up(size, (uint64_t)sysconf(_SC_PAGESIZE));
    uint8_t *addresses = map_near(hint, size, max_u64(alignment, GRANULARITY));
    uint8_t *alias = addresses ? map_aligned(size, GRANULARITY) : NULL;
    struct reservation *reservation = alias ? malloc(sizeof *reservation) : NULL;
    if (reservation) {
        *reservation = (struct reservation){{.start = (uintptr_t)addresses, .size = size}, alias};
        range_map_insert(&reservations, &reservation->range);
        return reservation;
    }
    if (addresses)
        munmap(addresses, size);
    if (alias)
        munmap(alias, size);
    refuse(CUDA_ERROR_OUT_OF_MEMORY,
           "cannot reserve %" PRIu64 " bytes of addresses. Check \"ulimit -v\" on the host", size);
    return NULL;
}

void reservation_destroy(struct reservation *reservation)
{
    range_map_remove(&reservations, &reservation->range);
    munmap((void *)reservation->range.start, reservation->range.size);
    munmap(reservation->alias, reservation->range.size);
    free(reservation);
}

struct reservation *reservation_find(uint64_t address, uint64_t size)
{
    struct range *found = range_map_overlap(&reservations, address, 1);
    return found && range_within(address, size, found->start, found->size)
               ? (struct reservation *)found
               : NULL;
}
