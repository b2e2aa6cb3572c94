#include "semaphore.h"

#include "base/clock.h"
#include "board.h"
#include "memory.h"

enum reduction reduction_of_compute(unsigned number)
{
    return REDUCE_ADD + number;
}

enum reduction reduction_of_channel(unsigned number)
{
    static const enum reduction in_order[] = {REDUCE_MIN,       REDUCE_MAX,      REDUCE_XOR,
                                              REDUCE_AND,       REDUCE_OR,       REDUCE_ADD,
                                              REDUCE_INCREMENT, REDUCE_DECREMENT};
    return in_order[number % COUNT_OF(in_order)];
}

uint64_t semaphore_read(const struct semaphore *semaphore)
{
    return semaphore->is_wide ? *(_Atomic uint64_t *)gpu_bytes(semaphore->address, 8)
                              : *(_Atomic uint32_t *)gpu_bytes(semaphore->address, 4);
}

static uint64_t reduce(enum reduction reduction, uint64_t old, uint64_t payload)
{
    const uint64_t results[] = {
        [REDUCE_NOT] = payload,
        [REDUCE_ADD] = old + payload,
        [REDUCE_MIN] = min_u64(old, payload),
        [REDUCE_MAX] = max_u64(old, payload),
        [REDUCE_INCREMENT] = old >= payload ? 0 : old + 1,
        [REDUCE_DECREMENT] = !old || old > payload ? payload : old - 1,
        [REDUCE_AND] = old & payload,
        [REDUCE_OR] = old | payload,
        [REDUCE_XOR] = old ^ payload,
    };
    return results[reduction];
}

void semaphore_release(const struct semaphore *semaphore)
{
    uint64_t value = reduce(semaphore->reduction, semaphore_read(semaphore), semaphore->payload);
    if (semaphore->has_time)
        *(_Atomic uint64_t *)gpu_bytes(semaphore->address + 8, 8) = clock_now();
    if (semaphore->is_wide || semaphore->has_time)
        *(_Atomic uint64_t *)gpu_bytes(semaphore->address, 8) = value;
    else
        *(_Atomic uint32_t *)gpu_bytes(semaphore->address, 4) = value;
}
