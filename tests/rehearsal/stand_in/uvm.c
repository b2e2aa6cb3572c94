#include "uvm.h"

#include "board.h"
#include "memory.h"
#include "objects.h"
#include "semaphore.h"

enum request {
    MAP = 33,
    FREE_RANGE = 34,
    PAGEABLE_ACCESS = 39,
    MIGRATE = 51,
    UNMAP = 66,
    PAGEABLE_ACCESS_ON_GPU = 70,
    CREATE_RANGE = 73,
    INITIALIZE = 0x30000001,
};

enum {
    DISABLE_HMM = 1
};

struct request_for_range {
    uint64_t address, size;
    /* Only to map it. */
    uint64_t offset;
    uint8_t rights[256][36];
    uint64_t gpu_count;
    uint32_t fd, client, memory;
};

/* Managed memory stays where it is. */
static void finish_migration(const void *request)
{
    const struct {
        uint64_t address, size;
        uint8_t target[16];
        uint32_t flags;
        uint64_t semaphore;
        uint32_t payload;
    } *r = request;
    if (r->semaphore)
        semaphore_release(&(struct semaphore){.address = r->semaphore, .payload = r->payload});
}

void uvm_answer(unsigned long number, void *request)
{
    static bool has_hmm;
    const struct request_for_range *range = request;
    enum hmm hmm = board_get()->hmm;
    trace("uvm %lu\n", number);
    switch (number) {
    case INITIALIZE:
        has_hmm = hmm == HMM_STUCK || (hmm == HMM_ON && !(*(uint64_t *)request & DISABLE_HMM));
        break;
    case PAGEABLE_ACCESS:
        *(bool *)request = has_hmm;
        break;
    case PAGEABLE_ACCESS_ON_GPU:
        ((bool *)request)[16] = has_hmm; /* after the UUID */
        break;
    case CREATE_RANGE:
        range_create(range->address, range->size);
        break;
    case FREE_RANGE:
        range_free(range->address);
        break;
    case MAP:
        gpu_map(range->address, range->size, object_find(range->client, range->memory)->memory,
                range->offset);
        break;
    case MIGRATE:
        finish_migration(request);
        break;
    case UNMAP:
        gpu_unmap(range->address, range->size);
        break;
    default:
        break;
    }
}
