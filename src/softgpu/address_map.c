#include "softgpu/address_map.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    struct region region;
    struct ptx_span span; /* worked out at each change, since kernels ask far more often */
};

/* Writers hold the driver's lock as well, so either lock is enough for reading. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static struct entry *entries;
static size_t entry_count;

/* The index of the first region that ends after the address. */
static size_t search(uint64_t address)
{
    size_t low = 0, high = entry_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entries[middle].region.address + entries[middle].region.size > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool continues(const struct region *first, const struct region *second)
{
    return first->address + first->size == second->address &&
           first->host + first->size == second->host && first->access == second->access &&
           first->device == second->device;
}

static void join_spans(void)
{
    for (size_t first = 0, end = 0; first < entry_count; first = end) {
        const struct region *region = &entries[first].region;
        struct ptx_span span = {region->address, region->size, region->host,
                                region->access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        for (end = first + 1;
             end < entry_count && continues(&entries[end - 1].region, &entries[end].region); end++)
            span.size += entries[end].region.size;
        for (size_t i = first; i < end; i++)
            entries[i].span = span;
    }
}

bool address_map_insert(const struct region *region)
{
    pthread_rwlock_wrlock(&lock);
    size_t index = search(region->address);
    struct entry *grown = realloc(entries, (entry_count + 1) * sizeof *grown);
    if (grown) {
        entries = grown;
        memmove(&entries[index + 1], &entries[index], (entry_count++ - index) * sizeof *entries);
        entries[index].region = *region;
        join_spans();
    }
    pthread_rwlock_unlock(&lock);
    return grown != NULL;
}

void address_map_remove(uint64_t address)
{
    pthread_rwlock_wrlock(&lock);
    size_t index = search(address);
    memmove(&entries[index], &entries[index + 1], (--entry_count - index) * sizeof *entries);
    join_spans();
    pthread_rwlock_unlock(&lock);
}

void address_map_protect(uint64_t address, uint64_t size, CUmemAccess_flags access)
{
    pthread_rwlock_wrlock(&lock);
    for (size_t i = search(address); i < entry_count && entries[i].region.address < address + size;
         i++)
        entries[i].region.access = access;
    join_spans();
    pthread_rwlock_unlock(&lock);
}

const struct region *address_map_find(uint64_t address, uint64_t size)
{
    size_t index = search(address);
    if (index == entry_count)
        return NULL;
    const struct region *region = &entries[index].region;
    return region->address <= address || region->address - address < size ? region : NULL;
}

static bool is_in_reach(const struct region *region, const struct device *device)
{
    return region->access != CU_MEM_ACCESS_FLAGS_PROT_NONE &&
           (!device || !region->device || region->device == device);
}

bool address_map_resolve(void *device, uint64_t address, struct ptx_span *span)
{
    pthread_rwlock_rdlock(&lock);
    size_t index = search(address);
    bool found = index < entry_count && entries[index].region.address <= address &&
                 is_in_reach(&entries[index].region, device);
    if (found)
        *span = entries[index].span;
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
