#include "softgpu/driver/memory/address_map.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/range_map.h"

struct entry {
    struct range key;
    struct range run; /* in use if this is the first of a run of regions that continue each other */
    struct region region;
};

/* Writers hold the driver's lock as well, so either lock is enough for reading. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static struct range_map entries, runs;

static struct entry *entry_around(uint64_t address)
{
    return (struct entry *)range_map_overlap(&entries, address, 1);
}

static uint64_t end_of(const struct range *range)
{
    return range->start + range->size;
}

static bool continues(const struct region *first, const struct region *second)
{
    return first->host + first->size == second->host && first->access == second->access &&
           first->device == second->device;
}

static void start_run(uint64_t start, uint64_t end)
{
    if (start == end)
        return;
    struct range *run = &entry_around(start)->run;
    *run = (struct range){.start = start, .size = end - start};
    range_map_insert(&runs, run);
}

/* Takes the run around an address out of the map, and returns its extent. */
static struct range take_run(uint64_t address)
{
    struct range *run = range_map_overlap(&runs, address, 1);
    range_map_remove(&runs, run);
    return *run;
}

static void join_runs(const struct entry *entry)
{
    uint64_t start = entry->key.start, end = end_of(&entry->key);
    const struct entry *before = entry_around(start - 1), *after = entry_around(end);
    if (before && continues(&before->region, &entry->region))
        start = take_run(start - 1).start;
    if (after && continues(&entry->region, &after->region))
        end += take_run(end).size;
    start_run(start, end);
}

static void leave_run(const struct entry *entry)
{
    struct range run = take_run(entry->key.start);
    start_run(run.start, entry->key.start);
    start_run(end_of(&entry->key), end_of(&run));
}

bool address_map_insert(const struct region *region)
{
    struct entry *entry = malloc(sizeof *entry);
    if (!entry)
        return false;
    *entry = (struct entry){{.start = region->address, .size = region->size}, .region = *region};
    pthread_rwlock_wrlock(&lock);
    range_map_insert(&entries, &entry->key);
    join_runs(entry);
    pthread_rwlock_unlock(&lock);
    return true;
}

void address_map_remove(uint64_t address)
{
    pthread_rwlock_wrlock(&lock);
    struct entry *entry = entry_around(address);
    leave_run(entry);
    range_map_remove(&entries, &entry->key);
    pthread_rwlock_unlock(&lock);
    free(entry);
}

void address_map_protect(uint64_t address, uint64_t size, CUmemAccess_flags access)
{
    pthread_rwlock_wrlock(&lock);
    for (struct range *key = range_map_next(&entries, address); key && key->start < address + size;
         key = range_map_next(&entries, end_of(key))) {
        struct entry *entry = (struct entry *)key;
        leave_run(entry);
        entry->region.access = access;
        join_runs(entry);
    }
    pthread_rwlock_unlock(&lock);
}

const struct region *address_map_find(uint64_t address, uint64_t size)
{
    const struct entry *entry = (struct entry *)range_map_overlap(&entries, address, size);
    return entry ? &entry->region : NULL;
}

static bool is_in_reach(const struct region *region, const struct device *device)
{
    return region->access != CU_MEM_ACCESS_FLAGS_PROT_NONE &&
           (!device || !region->device || region->device == device);
}

bool address_map_resolve(void *device, uint64_t address, struct ptx_span *span)
{
    pthread_rwlock_rdlock(&lock);
    struct range *run = range_map_overlap(&runs, address, 1);
    const struct region *first = run ? &CONTAINER_OF(run, struct entry, run)->region : NULL;
    bool found = first && is_in_reach(first, device);
    if (found)
        *span = (struct ptx_span){run->start, run->size, first->host,
                                  first->access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    pthread_rwlock_unlock(&lock);
    return found;
}

uint8_t *address_map_bytes(struct device *device, uint64_t address, uint64_t size, bool writing)
{
    struct ptx_span span;
    if (!address_map_resolve(device, address, &span))
        return NULL;
    uint8_t *bytes = span.host + (address - span.address);

    /* A range may be read across a change of rights, where one span ends and the next begins. */
    while (span.writable || !writing) {
        uint64_t covered = span.address + span.size - address;
        if (size <= covered)
            return bytes;
        if (!address_map_resolve(device, address + covered, &span) || span.host != bytes + covered)
            return NULL;
    }
    return NULL;
}
