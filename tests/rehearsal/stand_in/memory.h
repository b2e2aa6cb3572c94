/* Memory that the driver has allocated, and the addresses at which the GPU and the CPU see it. */
#pragma once

#include <stddef.h>

#include "base/util.h"

struct memory {
    char *bytes;
    uint64_t size;
    int gpu;          /* whose memory it is, or ON_HOST or BORROWED */
    unsigned holders; /* its handles and its mappings */
};

enum {
    ON_HOST = -1,
    BORROWED = -2, /* the program's own */
};

/* Each gives the caller a hold. NULL if the GPU is full. */
struct memory *memory_create(int gpu, uint64_t size);
struct memory *memory_borrow(void *bytes, uint64_t size);

struct memory *memory_hold(struct memory *memory);
void memory_release(struct memory *memory);

/* The next mmap of this descriptor gives that memory. Any other gives managed memory. */
void memory_expect_mapping(int fd, struct memory *memory, uint64_t offset);
void *memory_map_file(int fd, void *address, size_t size, int flags);

/* The GPU's addresses. A range is what the driver frees in one go. */
void range_create(uint64_t address, uint64_t size);
void range_free(uint64_t address);
void gpu_map(uint64_t address, uint64_t size, struct memory *memory, uint64_t offset);
void gpu_unmap(uint64_t address, uint64_t size);

/* The bytes at a GPU address, which lie in one mapping. NULL if there are none. */
void *gpu_find(uint64_t address, uint64_t size);

/* These give up on an address that is not mapped, as a GPU would fault. */
void *gpu_bytes(uint64_t address, uint64_t size);
void gpu_copy(uint64_t to, uint64_t from, uint64_t size);
void gpu_fill(uint64_t to, const void *pattern, unsigned pattern_size, uint64_t size);
