#include "memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/range_map.h"
#include "board.h"

#define PAGE_SIZE (4 * KIB)

struct mapping {
    struct range range;
    struct memory *memory;
    uint64_t offset;
};

static struct range_map ranges, mappings;

/* The driver asks, and maps, on one thread. */
static _Thread_local struct {
    int fd;
    struct memory *memory;
    uint64_t offset;
} expected;

static void *allocate(size_t size)
{
    void *object = calloc(1, size);
    if (!object)
        give_up("out of memory");
    return object;
}

struct memory *memory_borrow(void *bytes, uint64_t size)
{
    struct memory *memory = allocate(sizeof *memory);
    *memory = (struct memory){bytes, size, BORROWED, 1};
    return memory;
}

struct memory *memory_create(int gpu, uint64_t size)
{
    if (gpu >= 0 && size > GPU_MEMORY - gpu_memory_used(gpu))
        return NULL;
    /* Shared, so that it can be mapped a second time. */
    void *bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    struct memory *memory = memory_borrow(bytes, size);
    memory->gpu = gpu;
    if (gpu >= 0)
        board_client()->memory[gpu] += size;
    return memory;
}

struct memory *memory_hold(struct memory *memory)
{
    memory->holders++;
    return memory;
}

void memory_release(struct memory *memory)
{
    if (--memory->holders)
        return;
    if (memory->gpu >= 0)
        board_client()->memory[memory->gpu] -= memory->size;
    if (memory->gpu != BORROWED)
        munmap(memory->bytes, memory->size);
    free(memory);
}

void memory_expect_mapping(int fd, struct memory *memory, uint64_t offset)
{
    expected.fd = fd;
    expected.memory = memory;
    expected.offset = offset;
}

void *memory_map_file(int fd, void *address, size_t size, int flags)
{
    bool is_managed = fd != expected.fd;
    void *mapped = mmap(address, size, PROT_READ | PROT_WRITE,
                        (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) | MAP_PRIVATE | MAP_ANONYMOUS |
                            MAP_NORESERVE,
                        -1, 0);
    expected.fd = -1;
    if (mapped == MAP_FAILED)
        return mapped;
    if (is_managed) {
        struct memory *memory = memory_borrow(mapped, size);
        gpu_map((uintptr_t)mapped, size, memory, 0);
        memory_release(memory);
    } else if (expected.memory) {
        char *bytes = expected.memory->bytes + (expected.offset & ~(PAGE_SIZE - 1));
        mapped = mremap(bytes, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, mapped);
    }
    return mapped;
}

void range_create(uint64_t address, uint64_t size)
{
    range_map_free_within(&ranges, address, size);
    struct range *range = allocate(sizeof *range);
    *range = (struct range){.start = address, .size = size};
    range_map_insert(&ranges, range);
}

void range_free(uint64_t address)
{
    struct range *range = range_map_at(&ranges, address);
    if (range) {
        gpu_unmap(address, range->size);
        range_map_free_within(&ranges, address, 1);
    }
}

static void insert(uint64_t address, uint64_t size, struct memory *memory, uint64_t offset)
{
    struct mapping *mapping = allocate(sizeof *mapping);
    *mapping = (struct mapping){{.start = address, .size = size}, memory_hold(memory), offset};
    range_map_insert(&mappings, &mapping->range);
}

void gpu_unmap(uint64_t address, uint64_t size)
{
    for (struct range *range; (range = range_map_overlap(&mappings, address, size));) {
        struct mapping *old = (struct mapping *)range;
        uint64_t end = address + size, old_end = range->start + range->size;
        range_map_remove(&mappings, range);
        if (range->start < address)
            insert(range->start, address - range->start, old->memory, old->offset);
        if (old_end > end)
            insert(end, old_end - end, old->memory, old->offset + end - range->start);
        memory_release(old->memory);
        free(old);
    }
}

void gpu_map(uint64_t address, uint64_t size, struct memory *memory, uint64_t offset)
{
    gpu_unmap(address, size);
    insert(address, size, memory, offset);
}

struct run {
    char *bytes;
    uint64_t size;
    bool is_own;
};

/* As many of the bytes as lie in one mapping. */
static struct run run_at(uint64_t address, uint64_t size)
{
    const struct mapping *mapping = (struct mapping *)range_map_overlap(&mappings, address, 1);
    if (!mapping)
        return (struct run){0};
    uint64_t within = address - mapping->range.start;
    return (struct run){mapping->memory->bytes + mapping->offset + within,
                        min_u64(size, mapping->range.size - within),
                        mapping->memory->gpu != BORROWED};
}

static struct run require_run(uint64_t address, uint64_t size)
{
    struct run run = run_at(address, size);
    if (!run.bytes)
        give_up("the GPU was sent to %#" PRIx64 ", where nothing is mapped", address);
    return run;
}

void *gpu_find(uint64_t address, uint64_t size)
{
    struct run run = run_at(address, size);
    return run.size == size ? run.bytes : NULL;
}

void *gpu_bytes(uint64_t address, uint64_t size)
{
    struct run run = require_run(address, size);
    if (run.size < size)
        give_up("%" PRIu64 " bytes at %#" PRIx64 " are not in one mapping", size, address);
    return run.bytes;
}

void gpu_copy(uint64_t to, uint64_t from, uint64_t size)
{
    for (uint64_t done = 0; done < size;) {
        struct run target = require_run(to + done, size - done);
        struct run source = require_run(from + done, target.size);
        memmove(target.bytes, source.bytes, source.size);
        done += source.size;
    }
}

/* Pages that are given back read as zeros, so clearing the GPU's memory takes none of the host's.
 */
static bool give_back(struct run run)
{
    return run.is_own && run.size >= MIB && (run.size | (uintptr_t)run.bytes) % PAGE_SIZE == 0 &&
           madvise(run.bytes, run.size, MADV_REMOVE) == 0;
}

static void repeat(struct run run, const char *pattern, unsigned pattern_size, uint64_t phase)
{
    uint64_t filled = min_u64(pattern_size, run.size);
    for (uint64_t i = 0; i < filled; i++)
        run.bytes[i] = pattern[(phase + i) % pattern_size];
    for (; filled < run.size; filled *= 2)
        memcpy(run.bytes + filled, run.bytes, min_u64(filled, run.size - filled));
}

void gpu_fill(uint64_t to, const void *pattern, unsigned pattern_size, uint64_t size)
{
    const char *first = pattern;
    bool is_zero = !*first && !memcmp(first, first + 1, pattern_size - 1);
    for (uint64_t done = 0; done < size;) {
        struct run run = require_run(to + done, size - done);
        if (!is_zero || !give_back(run))
            repeat(run, pattern, pattern_size, done);
        done += run.size;
    }
}
