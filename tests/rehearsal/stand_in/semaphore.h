/* The words in memory by which every engine reports its progress. */
#pragma once

#include "base/util.h"

enum reduction {
    REDUCE_NOT,
    REDUCE_ADD,
    REDUCE_MIN,
    REDUCE_MAX,
    REDUCE_INCREMENT,
    REDUCE_DECREMENT,
    REDUCE_AND,
    REDUCE_OR,
    REDUCE_XOR,
};

struct semaphore {
    uint64_t address, payload;
    bool is_wide, has_time;
    enum reduction reduction;
};

/* The compute engine numbers them in one way, and channels and the copy engine in another. */
enum reduction reduction_of_compute(unsigned number);
enum reduction reduction_of_channel(unsigned number);

uint64_t semaphore_read(const struct semaphore *semaphore);
void semaphore_release(const struct semaphore *semaphore);
